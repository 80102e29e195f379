"""Reading a formula as a paper prints it, such as `539 - 423C - 30.4Mn` or `10^(0.3*W)`."""

import re
from collections.abc import Callable
from functools import lru_cache

from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.expressions.tree import (
    FUNCTIONS,
    MAX_DEPTH,
    Call,
    Expression,
    Symbol,
    SymbolKind,
    call,
)

LONGEST = 2000
"""The most characters in a formula."""
OF_ELEMENTS = ("count", "at", "wt")
"""The functions whose arguments are the names of elements. A scope gives them their meaning."""
_RELATIONS = ("<=", ">=", "=", "<", ">")
_JOINS = {
    "and": "Write each comparison as a constraint of its own.",
    "or": "Write a > 1 or b > 2 as max(a - 1, b - 2) > 0.",
}
_CLOSING = {"(": ")", "[": "]"}
_SIGNS = {"≤": "<=", "≥": ">=", "==": "=", "**": "^"}
_SIGNS |= dict.fromkeys("−–", "-") | dict.fromkeys("×·⋅∙", "*") | {"÷": "/"}
_TOKEN = re.compile(
    r"""\s*(?:("[^"]+"|'[^']+')|((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?)"""
    r"|(?:%\s?)?([^\W\d²³][^\W²³]*)%?|([<>=]=|\*\*|\S))"
)


@lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    """The tree of a formula, with its names not yet resolved. Refuses a comparison."""
    sides, relations = parse_relations(text)
    if relations:
        raise Refusal(f"a formula gives a number, so it has no {relations[0]} outside if( ).")
    return sides[0]


def parse_relations(text: str) -> tuple[list[Expression], list[str]]:
    """The sides of a comparison such as `1 <= Mg / Si < 2`, and the relations between them."""
    if len(text) > LONGEST:
        raise Refusal(f"it is longer than the limit of {LONGEST:,} characters.")
    return _Parser(text).relations()


def bind(
    expression: Expression, meaning: Callable[[Symbol, str], Expression], within: str = ""
) -> Expression:
    """The tree with each name replaced by what `meaning` gives for it.

    `meaning` gets the symbol, and the function of OF_ELEMENTS that encloses it or else "".
    """
    if isinstance(expression, Symbol):
        return meaning(expression, within)
    if not isinstance(expression, Call):
        return expression
    if expression.function == "count":
        counted = [bind(argument, meaning, "count") for argument in expression.arguments]
        return call("+", *dict.fromkeys(counted))
    if expression.function in OF_ELEMENTS:
        return bind(expression.arguments[0], meaning, expression.function)
    return call(
        expression.function, *(bind(argument, meaning, within) for argument in expression.arguments)
    )


class _Parser:
    """A recursive-descent parser. From loosest to tightest: sums, products, signs and powers."""

    def __init__(self, text: str) -> None:
        self._tokens: list[float | Symbol | str] = []
        for quoted, number, name, sign in _TOKEN.findall(text):
            if quoted or name:
                self._tokens.append(
                    Symbol(SymbolKind.NAME if name else SymbolKind.QUOTED, name or quoted[1:-1])
                )
            elif sign in ("²", "³"):
                self._tokens += ["^", 2.0 if sign == "²" else 3.0]
            else:
                self._tokens.append(float(number) if number else _SIGNS.get(sign, sign))
        self._tokens.append("")
        self._position = self._depth = 0

    def relations(self) -> tuple[list[Expression], list[str]]:
        """Parses the whole text into its sides, and the signs such as `<=` between them."""
        sides, relations = [self._sum()], []
        while relation := self._take(*_RELATIONS):
            relations.append(relation)
            sides.append(self._sum())
        if self._next != "":
            raise self._unexpected()
        return sides, relations

    @property
    def _next(self) -> float | Symbol | str:
        return self._tokens[self._position]

    def _take(self, *signs: str) -> str:
        """Consumes and returns the next token if it is one of `signs`; otherwise returns ""."""
        if not (isinstance(token := self._next, str) and token in signs):
            return ""
        self._position += 1
        return token

    def _sum(self) -> Expression:
        terms = [self._product()]
        while sign := self._take("+", "-"):
            terms.append(self._product() if sign == "+" else call("*", -1.0, self._product()))
        return terms[0] if len(terms) == 1 else call("+", *terms)

    def _product(self) -> Expression:
        product, last_sign = self._signed(), "*"
        while sign := self._take("*", "/") or self._implied_sign(last_sign):
            product, last_sign = call(sign, product, self._signed()), sign
        return product

    def _implied_sign(self, last_sign: str) -> str:
        """The `*` that is implied before the next token, as in `423C` or `2(a + b)`; else ""."""
        before, after = self._tokens[self._position - 1], self._next
        starts = isinstance(after, Symbol) or after in ("(", "[", "√")
        if (
            isinstance(after, Symbol)
            and after.kind is SymbolKind.NAME
            and after.name.lower() in _JOINS
        ):
            raise Refusal(f'"{after.name}" is not part of a formula. {_JOINS[after.name.lower()]}')
        if not (starts and (isinstance(before, float) or before in (")", "]"))):
            return ""
        if last_sign == "/" or self._tokens[self._position - 2] == "^":
            raise Refusal("a product like a/2b or a^2b has two readings. Write it with brackets.")
        return "*"

    def _signed(self) -> Expression:
        """Parses the next operand, with any leading `+`, `-` or `√` and any exponent."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Refusal(f"it is nested more deeply than the limit of {MAX_DEPTH} levels.")
        if sign := self._take("+", "-", "√"):
            operand = self._signed()
            if sign == "-":
                operand = call("*", -1.0, operand)
            elif sign == "√":
                operand = call("sqrt", operand)
        else:
            operand = self._operand()
            if self._take("^"):
                operand = call("pow", operand, self._signed())
        self._depth -= 1
        return operand

    def _operand(self) -> Expression:
        """The next number, name, function call or bracketed sum."""
        if opening := self._take(*_CLOSING):
            return self._closed(self._sum(), _CLOSING[opening])
        if isinstance(token := self._next, str):
            raise self._unexpected()
        self._position += 1
        if isinstance(token, Symbol) and token.kind is SymbolKind.NAME and self._take("("):
            return self._closed(self._call(token.name), ")")
        if token == float("inf"):
            raise Refusal("a number in it is too large.")
        return token

    def _call(self, written: str) -> Expression:
        """The call of the named function, with the arguments up to its closing bracket."""
        if (name := written.lower()) == "log":
            raise Refusal("log may mean either base. Write log10 or ln.")
        if name not in (*FUNCTIONS, *OF_ELEMENTS):
            hint = nearest(name, [*FUNCTIONS, *OF_ELEMENTS])
            raise Refusal(f'"{written}" is no function. To multiply, write *.{hint}')
        if name == "count":
            return Call(name, self._listed_names())
        arguments = [self._sum()]
        if name == "if" and (relation := self._take(*_RELATIONS)):
            arguments = [call(relation, arguments[0], self._sum())]
        while self._take(","):
            arguments.append(self._sum())
        _, fewest, most = FUNCTIONS.get(name, FUNCTIONS["abs"])
        if not fewest <= len(arguments) <= most:
            wanted = f"{fewest} or more arguments" if fewest < most else f"{fewest} argument"
            raise Refusal(f"{name} takes {wanted}{'s' if 1 < fewest == most else ''}.")
        return Call(name, tuple(arguments)) if name in OF_ELEMENTS else call(name, *arguments)

    def _listed_names(self) -> tuple[Symbol, ...]:
        """Parses the arguments of `count`: names that are separated by commas or plus signs."""
        listed = []
        while isinstance(token := self._next, Symbol):
            listed.append(token)
            self._position += 1
            self._take(",", "+")
        if not listed:
            raise Refusal("count takes elements of the space, as in count(Nb, Ta).")
        return tuple(listed)

    def _closed(self, inner: Expression, closing: str) -> Expression:
        """Consumes the closing bracket, and returns `inner`."""
        if not self._take(closing):
            raise Refusal("a bracket is not closed.") if self._next == "" else self._unexpected()
        return inner

    def _unexpected(self) -> Refusal:
        """The refusal of the next token, which cannot stand where it does."""
        token = self._next
        if token == "":
            return Refusal("it ends where a number or a name should follow.")
        if token == ",":
            return Refusal("a comma separates the arguments of a function. Write decimals as 0.45.")
        if token in ("%", "°"):
            return Refusal(f'"{token}" cannot stand where it does. Write numbers without a unit.')
        if token == ":":
            return Refusal('":" cannot stand where it does. Write a ratio with /, as in Mg / Si.')
        if isinstance(token, str):
            return Refusal(f'"{token}" cannot stand where it does.')
        shown = token.name if isinstance(token, Symbol) else f"{token:g}"
        return Refusal(f'a sign is missing before "{shown}". A name with spaces goes in quotes.')
