"""
Probe a transformer
===================

Probe a model of your own: a small pretrained transformer, fine-tuned in every run.

As a script it uses a simulated task. For a real one::

    psychotext probe run TASK_DIR --model examples/probe_a_transformer.py:FineTuned --out results
"""

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import psychotext as pt


class FineTuned:
    def __init__(self, name="sentence-transformers/all-MiniLM-L6-v2", epochs=2):
        self.name, self.epochs = name, epochs
        self.device = "cuda" if torch.cuda.is_available() else "cpu"

    def fit(self, texts, labels, seed):
        torch.manual_seed(seed)
        self.classes = sorted(set(labels))
        self.tokenizer = AutoTokenizer.from_pretrained(self.name)
        self.network = AutoModelForSequenceClassification.from_pretrained(
            self.name, num_labels=max(len(self.classes), 2), use_safetensors=True
        ).to(self.device)
        targets = torch.tensor([self.classes.index(label) for label in labels], device=self.device)
        optimizer = torch.optim.AdamW(self.network.parameters(), lr=1e-4, fused=True)
        self.network.train()
        for _ in range(self.epochs):
            for rows in torch.randperm(len(texts)).split(16):
                self.network(
                    **self.encode([texts[row] for row in rows]), labels=targets[rows]
                ).loss.backward()
                optimizer.step()
                optimizer.zero_grad()

    @torch.inference_mode()
    def predict(self, texts):
        self.network.eval()
        logits = [self.network(**self.encode(texts[k : k + 64])).logits for k in range(0, len(texts), 64)]
        return [self.classes[k] for k in torch.cat(logits)[:, : len(self.classes)].argmax(1)]

    def encode(self, texts):
        """The tokenizer takes strings and pairs of strings alike."""
        return self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(self.device)


if __name__ == "__main__":
    task = pt.probe.simulate_task(n_train=600)
    curves = pt.probe.learning_curves(task, models=FineTuned(), sizes=[32, 96, 320], n_seeds=1)
    print(curves.summary())

    humans = pt.fit_irt(task.responses, model="rasch")
    probe = pt.fit_probe(curves, humans)
    print(probe.summary())
    print(pt.probe.score_runs(curves, humans))
    pt.plots.probe_contours(probe).savefig("contours.png")
