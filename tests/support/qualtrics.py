"""The parts of a Qualtrics survey's file."""

import json

from surveys import saved


def choices(*texts):
    return {str(at): {"Display": text} for at, text in enumerate(texts, 1)}


def question(name, kind="MC", selector="SAVR", text=None, **more):
    about = {"QuestionID": f"QID{name}", "DataExportTag": name, "QuestionType": kind, "Selector": selector}
    return (
        about
        | {"QuestionText": text or f"{name}?"}
        | ({"Choices": choices("Yes", "No")} if kind == "MC" else {})
        | more
    )


def info(name, text, **more):
    return question(name, "DB", "TB", text, **more)


def block(name, *questions, **options):
    return {"Type": "Standard", "ID": f"BL_{name}", "name": name, "questions": questions, "options": options}


def embedded(**fields):
    return {"Type": "EmbeddedData", "EmbeddedData": [{"Field": name, "Value": value} for name, value in fields.items()]}


def randomiser(pick, *flow, name="FL_1"):
    return {"Type": "BlockRandomizer", "FlowID": name, "SubSet": pick, "Flow": flow}


def logic(*tests):
    return {"0": {str(at): each for at, each in enumerate(tests)} | {"Type": "If"}, "Type": "BooleanExpression"}


def selected(name, choice, operator="Selected", **more):
    return {
        "LogicType": "Question",
        "LeftOperand": f"q://QID{name}/SelectableChoice/{choice}",
        "Operator": operator,
    } | more


def field_is(name, value, operator="EqualTo"):
    return {"LogicType": "EmbeddedField", "LeftOperand": name, "Operator": operator, "RightOperand": value}


def branch(test, *flow):
    return {"Type": "Branch", "BranchLogic": logic(test), "Flow": flow}


def qsf(*flow):
    """A question of None is a page break."""

    def blocks(elements):
        for each in elements:
            yield from [each] if "questions" in each else blocks(each.get("Flow", []))

    def element(each):
        about = {"Type": "Question", "QuestionID": each["QuestionID"], "SkipLogic": each.get("skips")} if each else {}
        return about or {"Type": "Page Break"}

    own = [
        {"ID": each["ID"], "Description": each["name"], "Options": each["options"]}
        | {"BlockElements": list(map(element, each["questions"]))}
        for each in blocks(flow)
    ]
    elements = [("BL", own), ("FL", {"Type": "Root", "Flow": flow})]
    elements += [("SQ", one) for each in blocks(flow) for one in each["questions"] if one]
    return saved(json.dumps({"SurveyElements": [{"Element": a, "Payload": b} for a, b in elements]}), "s.qsf")
