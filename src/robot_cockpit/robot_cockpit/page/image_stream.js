// A live image. The next one is requested only after the previous one is drawn, so none queue.

import { openWebSocket } from "./connection.js";
import { setVisible } from "./dom.js";

/** Return the CSS colour of the top-left pixel, which on the map is the background. */
function getCornerColor(bitmap) {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(bitmap, 0, 0);
  return `rgb(${context.getImageData(0, 0, 1, 1).data.slice(0, 3)})`;
}

export class ImageStream {
  #socket = null;

  /** `figure` contains a canvas, and its id is the stream's name. */
  constructor(figure) {
    this.figure = figure;
    this.canvas = figure.querySelector("canvas");
  }

  /** Open or close the stream, according to whether the telemetry lists it. */
  update({ image_streams }) {
    const isAvailable = image_streams.includes(this.figure.id);
    setVisible(this.figure, isAvailable);
    if (!isAvailable) this.close();
    else if (!this.#socket || this.#socket.readyState === WebSocket.CLOSED) this.#open();
  }

  close() {
    this.#socket?.close();
    this.#socket = null;
    this.figure.classList.remove("live");
  }

  #open() {
    const socket = (this.#socket = openWebSocket(`images/${this.figure.id}`));
    const requestImage = () => socket.readyState === WebSocket.OPEN && socket.send("next");
    socket.onopen = requestImage;
    socket.onmessage = async ({ data }) => {
      // `data` is empty if the server has no new image.
      const bitmap = await createImageBitmap(data).catch(() => null);
      this.figure.classList.toggle("live", bitmap !== null && socket === this.#socket);
      if (bitmap) this.#drawImage(bitmap);
      requestImage();
    };
  }

  #drawImage(bitmap) {
    const { canvas } = this;
    if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
      Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
      if (this.figure.id === "map") this.figure.style.backgroundColor = getCornerColor(bitmap);
    }
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    bitmap.close();
  }
}
