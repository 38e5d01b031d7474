"""Prints what a training run prints: `python train.py EPOCHS`, at about a second an epoch."""

import sys
import time

STEPS = 30


def train(epochs):
    print("Loaded 60,000 images from \x1b[36mdata/train\x1b[0m", flush=True)
    print("warning: no GPU found, training on the CPU", file=sys.stderr, flush=True)
    for epoch in range(1, epochs + 1):
        for step in range(STEPS):
            bar = "█" * step
            print(f"\repoch {epoch:2}  |{bar:{STEPS}}| {step / STEPS:4.0%}", end="", flush=True)
            time.sleep(1 / STEPS)
        loss, accuracy = 2.3 / (epoch + 1), 0.99 - 0.4 / epoch
        summary = f"epoch {epoch:2}  loss {loss:.4f}  accuracy \x1b[32m{accuracy:.2%}\x1b[0m"
        print(f"\r{summary:60}", flush=True)


if __name__ == "__main__":
    train(int(sys.argv[1]))
