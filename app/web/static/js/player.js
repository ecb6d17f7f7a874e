// Streams a voice's recording and highlights the sounding notes in the score.

import { buildUrl, getJson, sendRequest } from "./api.js";
import { findElement, showError } from "./page.js";
import { Practice } from "./practice.js";
import { drawHighlight, findStaffLines } from "./score.js";

// WAV renders faster; MP3 is smaller to transfer and cache.
const IS_LOCAL = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
const MAX_WAV_SECONDS = 900;
const MAX_PREFETCH_SECONDS = 300;
const FIRST_BYTE_REQUEST = { headers: { Range: "bytes=0-0" } };

const formatTime = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export class Player {
  practice = new Practice();
  #latestRequestId = 0;
  #loaded = null; // the recording loaded in the audio element
  #timing = null; // the cached timing request for the next recording
  #format = "mp3";
  #highlightedNotes = new Set();
  #measure = null;

  constructor(score, voice) {
    Object.assign(this, { score, voice, prefix: "v" });
    const [audio, button, seek, mute, speed] = ["audio", "#play", "#seek", "#mute", "#speed"].map((selector) =>
      findElement(selector),
    );
    Object.assign(this, { audio, button, seek, mute });
    button.addEventListener("click", () => this.toggle());
    seek.addEventListener("input", () => (audio.currentTime = seek.valueAsNumber));
    this.practice.addEventListener("change", () => this.setVoice(this.voice, this.prefix));
    speed.addEventListener("change", () => (audio.defaultPlaybackRate = audio.playbackRate = this.practice.speed));
    for (const name of ["play", "pause", "emptied"]) audio.addEventListener(name, () => this.#showState());
    for (const name of ["timeupdate", "durationchange"]) audio.addEventListener(name, () => this.#showTime());
    audio.addEventListener("error", () => this.#handleAudioError());
    score.addEventListener("turned", () => {
      this.stop();
      this.practice.setLoop(null);
    });
    score.addEventListener("drawn", () => {
      this.#measure = null;
      this.#loadTiming();
    });
    score.addEventListener("drawn", () => this.#prefetchShortRecording(), { once: true });
  }

  toggle() {
    if (this.audio.paused) this.play();
    else this.pause();
  }

  /** Plays from the first occurrence of note `id`, or resumes. A later call supersedes this one. */
  async play(id) {
    const requestId = ++this.#latestRequestId;
    const { audio } = this;
    this.button.ariaBusy = "true";
    const loaded = this.#loadRecording();
    // iOS requires play() within the user gesture, so start muted until the note's start time is known.
    audio.muted = Boolean(id);
    // Other failures are reported by the element's "error" event.
    const started = audio.play().catch((error) => error.name === "NotAllowedError" && showError(error));
    Object.assign(loaded, await this.#loadTiming());
    if (requestId !== this.#latestRequestId) return;
    const firstSpan = loaded.spans.find((span) => span.id === id);
    // A seek is rounded to a sample, which may still belong to the previous note.
    if (firstSpan) audio.currentTime = firstSpan.start + 0.002;
    audio.muted = false;
    await started;
    if (requestId === this.#latestRequestId) this.button.ariaBusy = null;
  }

  pause() {
    this.#latestRequestId++;
    this.button.ariaBusy = null;
    this.audio.pause();
  }

  stop() {
    this.pause();
    this.audio.currentTime = 0;
  }

  /** Switches to `voice` at the current playback time. Its note ids begin with `prefix`. */
  setVoice(voice, prefix = "v") {
    Object.assign(this, { voice, prefix });
    if (!this.audio.paused) this.play();
    else if (this.score.sheet && !this.score.frame.ariaBusy) this.#loadTiming();
  }

  /** Returns the base path and query of the `/timemap`, `/playback` and `/recording` endpoints. */
  getSource(voice) {
    return [`/api/voices/${voice}`, { mute: this.practice.getMutedParts() }];
  }

  /** Makes the server render the recording in advance, so that switching voices leaves no gap. */
  prefetchRecording(voice) {
    sendRequest(this.#buildEndpointUrl("recording", voice, { format: this.#format }), FIRST_BYTE_REQUEST).catch(() => {});
  }

  /** Prefetches a WAV recording shorter than MAX_PREFETCH_SECONDS, which is cheap to render. */
  async #prefetchShortRecording() {
    const { passes } = await this.#loadTiming();
    if (this.#format === "wav" && passes.at(-1) < MAX_PREFETCH_SECONDS) this.prefetchRecording(this.voice);
  }

  #buildEndpointUrl(endpoint, voice, extraQuery) {
    const [path, query] = this.getSource(voice);
    return buildUrl(`${path}/${endpoint}`, {
      ...query,
      ...this.practice.buildQuery(),
      page: this.score.query.page,
      ...extraQuery,
    });
  }

  /** Returns each note's time spans and the start time of each loop pass. Muting affects neither. */
  #loadTiming() {
    const [timemapUrl, playbackUrl] = ["timemap", "playback"].map((endpoint) =>
      this.#buildEndpointUrl(endpoint, this.voice, { mute: null }),
    );
    if (this.#timing?.timemapUrl === timemapUrl) return this.#timing.promise;
    const promise = Promise.all([getJson(timemapUrl), getJson(playbackUrl)]).then(
      ([timemap, playback]) => {
        const spans = Object.entries(timemap).flatMap(([id, intervals]) => intervals.map(([start, end]) => ({ id, start, end })));
        if (this.#timing?.promise === promise) {
          this.#format = IS_LOCAL && spans.every(({ end }) => end < MAX_WAV_SECONDS) ? "wav" : "mp3";
          this.practice.setPlaybackSummary(playback);
        }
        return { spans, passes: playback.passes };
      },
      (error) => {
        if (this.#timing?.promise === promise) this.#timing = null;
        if (!this.audio.paused) showError(error);
        return { spans: [], passes: [] };
      },
    );
    this.#timing = { timemapUrl, promise };
    return promise;
  }

  #loadRecording() {
    const key = this.#buildEndpointUrl("recording", this.voice);
    if (this.#loaded?.key === key) return this.#loaded;
    const { bars, count_in } = this.practice.buildQuery();
    const timelineKey = `${bars} ${count_in}`;
    const resumeTime = this.#loaded?.timelineKey === timelineKey && !this.audio.ended ? this.audio.currentTime : 0;
    this.#loaded = { key, timelineKey, spans: [], passes: [] };
    this.audio.src = this.#buildEndpointUrl("recording", this.voice, { format: this.#format });
    this.audio.currentTime = resumeTime;
    return this.#loaded;
  }

  /** The audio element does not expose the server's error message, so repeat the request to read it. */
  #handleAudioError() {
    this.pause();
    this.#loaded = null;
    const reportTruncation = () => showError(new Error("The recording was cut short. Press Play to try again."));
    sendRequest(this.audio.src, FIRST_BYTE_REQUEST).then(reportTruncation, showError);
  }

  #wrapLoop() {
    const [, start, end, last] = this.#loaded?.passes ?? [];
    if (last && this.audio.currentTime >= end) this.audio.currentTime -= end - start;
  }

  #showState() {
    const isPlaying = !this.audio.paused;
    this.button.classList.toggle("playing", isPlaying);
    this.button.ariaLabel = isPlaying ? "Pause" : "Play";
    cancelAnimationFrame(this.animationFrameId);
    const updateFrame = () => {
      this.#wrapLoop();
      this.#highlightNotes();
      if (isPlaying) this.animationFrameId = requestAnimationFrame(updateFrame);
    };
    updateFrame();
  }

  #showTime() {
    this.#wrapLoop(); // a hidden tab gets no animation frames
    const { currentTime, duration } = this.audio;
    if (!duration) return;
    Object.assign(this.seek, { disabled: false, max: duration, value: currentTime });
    findElement("#clock").textContent = this.seek.ariaValueText = `${formatTime(currentTime)} / ${formatTime(duration)}`;
  }

  #highlightNotes() {
    const { currentTime: now, paused, readyState, HAVE_FUTURE_DATA } = this.audio;
    const spans = paused || readyState < HAVE_FUTURE_DATA ? [] : (this.#loaded?.spans ?? []);
    const ids = spans.filter(({ start, end }) => start <= now && now < end).map(({ id }) => id);
    const notes = new Set(ids.map((id) => this.score.notesById?.get(id.replace(/^v(?=\d)/, this.prefix))).filter(Boolean));
    for (const note of this.#highlightedNotes) note.classList.toggle("sounding", notes.has(note));
    for (const note of notes) note.classList.add("sounding");
    this.#highlightedNotes = notes;
    const measure = paused ? null : ([...notes][0]?.closest(".measure") ?? this.#measure);
    if (measure === this.#measure) return;
    this.score.removeShapes(".playhead");
    if (measure) {
      drawHighlight(measure, findStaffLines(measure), "playhead", { y: 260 });
      // Scroll only on a new system, so that the user can scroll elsewhere in between.
      if (measure.parentNode !== this.#measure?.parentNode) measure.scrollIntoView({ block: "nearest" });
    }
    this.#measure = measure;
  }
}
