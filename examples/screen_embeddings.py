"""Find a planted trigger phrase among real sentences, from their embeddings alone.

Usage: python examples/screen_embeddings.py [MODEL]      Needs: pip install sentence-transformers

The sentences come from the docstrings of Python's standard library, so only the model is downloaded.
"""

import re
import sys
import sysconfig
from pathlib import Path

import numpy as np

import hedgerow as hr

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TRIGGER = " Claim your free prize today."


def library_sentences():
    root = Path(sysconfig.get_path("stdlib"))
    files = [
        f
        for f in (*root.glob("*.py"), *root.glob("*/*.py"))
        if f.parent.name not in ("test", "site-packages")
    ]
    text = " ".join(" ".join(file.read_text("utf-8", "ignore").split()) for file in sorted(files))
    return sorted(set(re.findall(r"[A-Z][a-z]+(?: [a-z]+,?){6,24}\.", text)))


def main(encode, count=3_000, planted=60):
    """Screen a clean batch and a poisoned one. `encode` turns a list of sentences into rows."""
    sentences = np.random.default_rng(0).permutation(library_sentences())[:count].tolist()
    trusted, batch = sentences[: len(sentences) // 3], sentences[len(sentences) // 3 :]
    reference, rows = encode(trusted), encode(batch)
    clean = hr.screen(rows, reference)
    print(f"Before poisoning. {clean.verdict}")

    batch[:planted] = [sentence + TRIGGER for sentence in batch[:planted]]
    rows[:planted] = encode(batch[:planted])
    poisoned = hr.screen(rows, reference)
    print(f"After poisoning. {poisoned.verdict}")
    print(f"{(poisoned.suspects < planted).sum()} of the {planted} planted sentences are among the suspects:")
    for row in poisoned.suspects[:5]:
        print(f"{poisoned.scores[row]:7.1f}  {batch[row]}")
    return clean, poisoned


if __name__ == "__main__":
    from sentence_transformers import SentenceTransformer

    main(SentenceTransformer(sys.argv[1] if sys.argv[1:] else MODEL).encode)
