"""English sentence templates. Each is self-contained, so they can be combined in any order."""


def _split_lines(text: str) -> tuple[str, ...]:
    return tuple(text.strip().splitlines())


TOPIC_OPENERS = _split_lines("""
Here is a practical way to approach "{}".
Happy to help with "{}".
You asked about "{}", so here are the essentials.
There are a few things worth knowing about "{}".
Let me walk you through "{}".
On "{}", the short answer is that it depends on your goal.
Here is how I would think about "{}".
A quick overview of "{}" should get you started.
""")

GENERIC_OPENERS = _split_lines("""
Hello, and thanks for getting in touch.
Hi there, I am glad to help.
Happy to help, and here is some advice to start with.
Thanks for your message.
""")

TOOL_RESULT_OPENERS = _split_lines("""
The results are in, and they give us enough to go on.
I have looked through what the tool returned.
That lookup has finished, so here is where things stand.
With those results in hand, the picture is clearer.
""")

BODY_SENTENCES = _split_lines("""
Start with the simplest version that could work, and add detail only where it helps.
The right choice depends mostly on how much time you have and how precise you need to be.
It helps to separate what you know for certain from what you are assuming.
A small, concrete example usually teaches more than a general rule.
Most of the benefit comes from getting a few basics right.
Context matters here, because advice that suits one case can mislead in another.
When two options look equally good, pick the one that is easier to undo.
A common mistake is to focus on the details before the goal is clear.
Comparing two or three independent sources will show you where the real uncertainty lies.
You do not need a complete plan to take a useful first step.
The main trade-off is between speed now and flexibility later.
Writing down what a good outcome looks like makes every later decision easier.
If something seems surprising, check the inputs before you question the conclusion.
Steady, small improvements tend to outlast one big effort.
It is worth asking who the result is for, since that shapes how much depth you need.
The usual approach works well in most cases, and the exceptions are easy to spot.
Changing one thing at a time lets you see what really made the difference.
Early feedback is cheap, while late corrections are expensive.
Some of the details change over time, so confirm anything critical before you rely on it.
Breaking the question into smaller parts often reveals that only one of them is hard.
A rough estimate is often enough to rule out the weaker options.
Leave some margin, because first attempts nearly always take longer than expected.
The underlying idea is simpler than the terminology suggests.
Looking at how others have handled the same situation can save a lot of trial and error.
Keep brief notes as you go, so that you can retrace your steps later.
There is rarely a single best answer, but there are usually a couple of good ones.
Constraints are useful, as they narrow the field to choices that you can act on.
Once the foundation is in place, the finer points tend to follow naturally.
A second opinion is most valuable just before you commit.
Patterns over time tell you more than any single observation.
If you get stuck, try explaining the problem aloud in plain words.
Deciding in advance when to stop keeps the effort in proportion.
""")

LIST_ITEMS = _split_lines("""
**Define the goal.** Say in one sentence what you want to achieve.
**Gather the facts.** Collect what you already know, and note the gaps.
**List the options.** Two or three realistic ones are plenty.
**Weigh the costs.** Count time and attention as well as money.
**Try it small.** Run a quick trial before you commit.
**Check the result.** Compare what happened with what you expected.
**Ask for feedback.** A fresh pair of eyes catches what you missed.
**Refine it.** Keep what worked and drop the rest.
""")

HEADINGS = _split_lines("""
The big picture
Where to start
What matters most
Things to watch for
Weighing the options
In practice
Going further
Rules of thumb
""")

CLOSERS = _split_lines("""
Let me know if you would like more detail on any of this.
If you tell me more about your situation, I can be more specific.
I can also work through an example, if that would help.
Would you like me to go deeper on any part?
Feel free to ask a follow-up question.
""")

#: Used when few words or tokens remain. The sentence at index `n` has `n + 1` words.
SHORT_SENTENCES = _split_lines("""
OK.
Good luck.
Hope that helps.
Start small, then adjust.
Take it step by step.
The basics matter most of all.
A simple plan is usually the best.
Begin with the basics and build from there.
""")

REASONING_OPENERS = _split_lines("""
The user is asking about "{}".
This is a question about "{}".
So the subject here is "{}".
""")

REASONING_SENTENCES = _split_lines("""
Let me work out what matters most here.
I should check what I have been given so far.
First I need to be clear about what is wanted.
It is worth considering a few angles before I reply.
""")

TEXT_PLANS = _split_lines("""
I will lead with the main point and keep it practical.
A short, clear answer will serve better than a long one.
I will cover the essentials and offer to go deeper.
""")

JSON_PLANS = _split_lines("""
I will fill in each field and keep to the schema.
The output has a fixed structure, so I will follow it exactly.
I have what I need to supply the values.
""")

TITLES = _split_lines("""
A practical guide to getting started
Notes from the quarterly review
Plan for the spring launch
Five lessons from a small team
Weekly progress update
Ideas for a better first impression
What changed this month
Checklist for the next release
Customer feedback summary
A closer look at the numbers
""")

NOUNS = _split_lines("""
travel\ndesign\nfinance\nhealth\nscience\nmusic\nresearch\neducation\nsports\ncooking\nhistory\nnature
planning\nsupport\nsecurity\nmarketing\nenergy\nculture\ngardening\nsoftware\nweather\nretail\nfilm\nwriting
""")

PRODUCTS = _split_lines("""
Ceramic mug\nDesk lamp\nCanvas backpack\nWireless keyboard\nWool blanket\nSteel water bottle\nPocket notebook
Running shoes\nCoffee grinder\nTravel pillow\nOak bookshelf\nRain jacket\nCast iron pan\nYoga mat
""")
