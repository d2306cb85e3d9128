// Keeps 300 buffers of 100,000 bytes, and 20 of 50,000, outside the JavaScript heap.
const kept = [];

function loadImage() {
  kept.push(Buffer.alloc(100000));
}

function loadIcon() {
  kept.push(new ArrayBuffer(50000));
}

function handleRequest(index) {
  loadImage();
  if (index < 20) loadIcon();
}

for (let index = 0; index < 300; index++) handleRequest(index);
