"""Flattens references and combinators into lists of nodes that a value must all satisfy."""

from collections.abc import Iterator

from shannon_mock.fake.json_schema.context import DetailLevel, GenerationContext
from shannon_mock.fake.json_schema.field_heuristics import is_null_preferred
from shannon_mock.fake.json_schema.limits import StepBudget
from shannon_mock.fake.json_schema.nodes import TYPES, SchemaNode, estimate_cost

#: The options that satisfy one keyword, each a list of nodes.
type BranchPoint = list[list[SchemaNode]]

_COMBINATOR_KEYWORDS = frozenset(("$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"))
_TYPE_HINTS = {
    "object": "properties required additionalProperties patternProperties propertyNames minProperties",
    "array": "items prefixItems minItems maxItems uniqueItems contains",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
    "string": "pattern format minLength maxLength",
}
_IMPLIED_TYPE = {
    keyword: type_name for type_name, keywords in _TYPE_HINTS.items() for keyword in keywords.split()
}


def iter_alternatives(
    nodes: list[SchemaNode], context: GenerationContext, step_budget: StepBudget
) -> Iterator[list[SchemaNode]]:
    """Yield one flat list of nodes for each combination of branches in `nodes`, in order of preference."""
    if len(nodes) == 1 and _COMBINATOR_KEYWORDS.isdisjoint(nodes[0].constraints):
        yield nodes
        return
    stack: list[tuple[list[SchemaNode], list[SchemaNode], list[BranchPoint]]] = [([], nodes, [])]
    while stack:
        selected, new_nodes, branch_points = stack.pop()
        flattened, branch_points = dict.fromkeys(selected), list(branch_points)
        pending = new_nodes[::-1]
        while pending:
            node = pending.pop()
            step_budget.consume_steps(1 + (len(selected) + len(branch_points)) // 16, "allOf", node.path)
            if node not in flattened:
                flattened[node] = None
                pending += reversed(node.get_conjuncts())
                branch_points += _iter_branch_points(node, context, step_budget)
        selected = list(flattened)
        if branch_points:
            branch_point = branch_points.pop()
            stack += [(selected, option, branch_points) for option in reversed(branch_point)]
        else:
            yield selected


def _iter_branch_points(
    node: SchemaNode, context: GenerationContext, step_budget: StepBudget
) -> Iterator[BranchPoint]:
    constraints = node.constraints
    for keyword in ("anyOf", "oneOf"):
        if keyword in constraints:
            step_budget.consume_steps(len(constraints[keyword]) // 4, keyword, node.path)
            yield [[branch] for branch in _sort_by_preference(constraints[keyword], context)] or [[]]
    if "if" in constraints:
        options = (("if", "then"), ("else",), ("then",))
        yield [[constraints[key] for key in option if key in constraints] for option in options]
    if "dependentSchemas" in constraints:
        yield [list(constraints["dependentSchemas"].values()), []]


def _sort_by_preference(branches: list[SchemaNode], context: GenerationContext) -> list[SchemaNode]:
    if not branches:
        return []
    if context.retry_count:
        start = context.choose_index(len(branches))
        return branches[start:] + branches[:start]
    # A decimal is "number or string", and only the number branch has its constraints.
    if branches[0].constraints.get("type") != ("number",):
        branches = context.rng.sample(branches, len(branches))
        if context.detail <= DetailLevel.REQUIRED_ONLY:
            return sorted(branches, key=lambda branch: branch.cost)
    prefers_null = context.detail <= DetailLevel.REQUIRED_ONLY or is_null_preferred(context.field_name)
    return sorted(branches, key=lambda branch: (branch.constraints.get("type") == ("null",)) != prefers_null)


def get_allowed_types(nodes: list[SchemaNode], context: GenerationContext) -> list[str]:
    """Return the types that all of `nodes` allow, in order of preference."""
    declared = [node.constraints["type"] for node in nodes if "type" in node.constraints]
    if len(declared) == 1 and len(declared[0]) == 1:
        return list(declared[0])
    implied = [_IMPLIED_TYPE[key] for node in nodes for key in node.constraints if key in _IMPLIED_TYPE]
    if not declared:
        root_default = [] if context.depth else ["object"]
        return list(dict.fromkeys([*implied, *root_default, *TYPES]))
    type_names = [
        type_name
        for type_name in dict.fromkeys([*declared[0], "integer"])
        if all(
            type_name in allowed or (type_name == "integer" and "number" in allowed) for allowed in declared
        )
    ]
    if context.retry_count:
        return context.rng.sample(type_names, len(type_names))
    if context.detail <= DetailLevel.REQUIRED_ONLY:
        return sorted(type_names, key=lambda type_name: sum(estimate_cost(node, type_name) for node in nodes))
    return sorted(
        type_names, key=lambda type_name: (type_name == "null") != is_null_preferred(context.field_name)
    )
