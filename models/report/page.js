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
  const follow = () => {
    figure.classList.toggle("playing", !audio.paused);
    picture.style.setProperty("--place", audio.currentTime / audio.duration);
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.addEventListener("play", () => {
    takeOver(audio);
    follow();
  });
  picture.addEventListener("click", (event) => {
    const { left, width } = picture.getBoundingClientRect();
    takeOver(audio);
    audio.currentTime = ((event.clientX - left) / width) * audio.duration;
    audio.play();
  });
}
