// One track plays at a time, and the tracks of a recording hand over at the same moment.
let current = null;

function takeOver(audio) {
  if (current && current !== audio) {
    const related = current.closest("article") === audio.closest("article");
    if (related && !current.paused) audio.currentTime = current.currentTime;
    current.pause();
  }
  current = audio;
}

for (const figure of document.querySelectorAll("figure")) {
  const audio = figure.querySelector("audio");
  const picture = figure.querySelector(".picture");
  const seconds = figure.closest("article").dataset.seconds;
  const follow = () => {
    figure.classList.toggle("playing", !audio.paused);
    picture.style.setProperty("--place", audio.currentTime / seconds);
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.addEventListener("play", () => {
    takeOver(audio);
    follow();
  });
  picture.addEventListener("click", (event) => {
    const { left, width } = picture.getBoundingClientRect();
    takeOver(audio);
    audio.currentTime = ((event.clientX - left) / width) * seconds;
    audio.play().catch((error) => {
      if (error.name !== "AbortError") throw error; // Another track took over before it began.
    });
  });
}
