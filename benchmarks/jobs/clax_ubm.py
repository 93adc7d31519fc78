"""clax's UBM as its README trains it, from its own Parquet layout. Prints one JSON line.

python clax_ubm.py FOLDER PAGES PAIRS BATCH
"""

import json
import sys
import time

from clax import Trainer, UserBrowsingModel
from clax.datasets import YandexDataset
from flax import nnx
from optax import adamw
from torch.utils.data import DataLoader

folder, (pages, pairs, batch) = sys.argv[1], map(int, sys.argv[2:])


def loader(start, stop):
    dataset = YandexDataset(folder, session_range=(start, stop))
    return DataLoader(dataset, batch_size=batch, collate_fn=dataset.collate_fn)


def new_model():
    return UserBrowsingModel(query_doc_pairs=pairs, positions=10, rngs=nnx.Rngs(42))


# Whole batches only, and one short run first, so that no compile is timed.
held = max(pages // 10 // batch, 1) * batch
cut = (pages - held) // batch * batch
trainer = Trainer(optimizer=adamw(0.003), epochs=1)
trainer.train(new_model(), loader(0, batch), loader(0, batch))

trainer.epochs, started = 50, time.process_time()
epochs = trainer.train(new_model(), loader(0, cut), loader(cut, cut + held))
seconds = time.process_time() - started
print(json.dumps({"pages": cut + held, "seconds": seconds, "epochs": len(epochs)}))
