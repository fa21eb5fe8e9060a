"""
Calibrate an exam
=================

Calibrate a simulated multiple-choice exam, act on its review list, and save a bank and a report.
"""

import psychotext as pt

responses = pt.load_dataset("simulated_exam")  # for a file: pt.read_responses("answers.csv", key="key.csv")

classical = pt.item_analysis(responses)
print(f"alpha = {classical.alpha:.3f}")
print(*classical.review["message"], sep="\n")
print(classical.distractors.loc["Q17"].round(2))

fit = pt.fit_irt(responses.exclude(["Q08", "Q17"]), model="3pl")
print(fit.summary())

fit.save("bank.json")
fit.report("report.html")
pt.plots.item_curves(fit, items=["Q01", "Q22", "Q26"]).figure.savefig("item_curves.png")
