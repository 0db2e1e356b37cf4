// Shows the figures of the slider's step. Python has worked them all out.
const slider = document.getElementById("threshold");
const steps = JSON.parse(slider.dataset.steps);

function show() {
  const { cells, markers, label } = steps[slider.value];
  document.getElementById("threshold-label").textContent = label;
  document.querySelectorAll("#counts tbody td:not(:first-child)").forEach((cell, index) => {
    cell.textContent = cells[index];
  });
  document.querySelectorAll("#pooled circle").forEach((circle, index) => {
    circle.setAttribute("cx", markers[index][0]);
    circle.setAttribute("cy", markers[index][1]);
  });
}

slider.addEventListener("input", show);
show();
