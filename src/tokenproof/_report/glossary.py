"""What a report's terms mean, for a reader who has met none of them."""

METHODS = {
    "gae": "Generic Attention Explainability. It follows where the model's attention goes.",
    "gae-paper": "A variant of Generic Attention Explainability, which follows the model's attention.",
    "lrp": "Layer-wise Relevance Propagation. It passes the answer back through the model to the words.",
    "attnlrp": "Like lrp, it passes the answer back to the words, and it does so through attention too.",
    "saliency": "It measures how sensitive the answer is to a tiny change in each word.",
    "grad-x-input": "Gradient times input. It estimates what fading each word a little would do.",
    "ig": "Integrated gradients. It adds up each word's part as the text is faded in from nothing.",
    "attention": "It shows how much attention the model pays to each word.",
    "rollout": "It follows the model's attention through all of its layers.",
    "occlusion": "It hides one word at a time, and sees what the answer does.",
    "shapley": "Shapley values. It shares the answer out among the words, by trying many subsets of them.",
    "lime-style": "It fits a simple model to the answers for many shortened copies of the text.",
}
OUTSIDE_METHOD = "A method that was brought to this audit from elsewhere."

EXPLANATION = (
    "An explanation highlights the words that a model's answer is said to rest on. This audit edited "
    "the texts to find the words that really decide each answer, and compared the two."
)
GATES = "A gate is a condition that was set for this audit, and a closed one was not met."
LOG_ODDS = (
    "Effects are in log-odds, a scale of confidence: a fall of 1 turns an answer that was 73% sure into a "
    "coin toss, and a fall of 3 does that to one that was 95% sure."
)
ROWS = (
    "Rows are counted from the first text, so a spreadsheet's own numbers are higher. "
    "With --id-column, each example also has its ID."
)
INTERVALS = "A range in brackets holds the true figure with 95% confidence."
CHANCE = (
    "The adjusted p is the chance of so many faults from a sound method, allowing for all the words that "
    "were tested."
)


def about(method: str) -> str:
    return METHODS.get(method, OUTSIDE_METHOD)
