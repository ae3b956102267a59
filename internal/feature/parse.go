package feature

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The limits of one expression.
const (
	MaxBytes = 4096
	MaxNames = 256
)

const punctuation = "&,|*()[]"

// Parse reads an expression. An empty one allows every node.
func Parse(text string) (*Constraint, error) {
	p := parser{rest: text}
	alternatives, err := p.constraint()
	if err != nil {
		return nil, fmt.Errorf("invalid constraint %.80q: %w", text, err)
	}
	slices.Sort(p.names)
	return &Constraint{names: slices.Compact(p.names), alternatives: alternatives}, nil
}

// An item is a term as written, with its count or the contents of its brackets.
type item struct {
	term
	count   int
	bracket []item
}

type parser struct {
	rest          string
	names         []string
	sawBracket    bool
	inParentheses bool
}

func (p *parser) constraint() ([]Alternative, error) {
	switch {
	case p.rest == "":
		return []Alternative{{}}, nil
	case len(p.rest) > MaxBytes:
		return nil, fmt.Errorf("it is longer than %d bytes", MaxBytes)
	case strings.ContainsFunc(p.rest, func(r rune) bool { return r <= ' ' }):
		return nil, errors.New("it has a space or a control character")
	}
	items, err := p.sequence("")
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(items, counted) {
		if len(p.names) > 1 {
			return nil, errors.New("a count with more than one feature needs brackets, as in [a*1&b*2]")
		}
		return []Alternative{{Counts: counts(items)}}, nil
	}
	at := slices.IndexFunc(items, func(it item) bool { return it.bracket != nil })
	if at < 0 {
		return []Alternative{{Every: expr(items)}}, nil
	}
	return spread(items, at)
}

// spread gives the alternatives of a sequence whose brackets are items[at].
func spread(items []item, at int) ([]Alternative, error) {
	inside := items[at].bracket
	if slices.ContainsFunc(inside, counted) {
		if slices.ContainsFunc(inside, func(it item) bool { return it.or || it.count == 0 }) {
			return nil, errors.New("counts in brackets are joined by &, and every feature needs one")
		}
		if slices.ContainsFunc(items[at:], func(it item) bool { return it.or }) {
			return nil, errors.New("counts cannot be one side of a |")
		}
		return []Alternative{{Every: expr(slices.Delete(items, at, at+1)), Counts: counts(inside)}}, nil
	}
	if slices.ContainsFunc(inside[1:], func(it item) bool { return !it.or }) {
		return nil, errors.New("& in brackets needs a count for each feature, or parentheses")
	}
	alternatives := make([]Alternative, len(inside))
	for i, branch := range inside {
		items[at].name, items[at].group = branch.name, branch.group
		alternatives[i].Every = expr(items)
	}
	return alternatives, nil
}

func counted(it item) bool { return it.count > 0 }

func counts(items []item) []Count {
	list := make([]Count, len(items))
	for i := range items {
		list[i] = Count{Expr: expr(items[i : i+1]), Nodes: items[i].count}
	}
	return list
}

func expr(items []item) Expr {
	var e Expr
	for _, it := range items {
		e.terms = append(e.terms, it.term)
	}
	return e
}

func (p *parser) take(token string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

// sequence reads items up to and including closer, or to the end if that is empty.
func (p *parser) sequence(closer string) ([]item, error) {
	var items []item
	for or := false; ; {
		it, err := p.item()
		if err != nil {
			return nil, err
		}
		it.or = or
		items = append(items, it)
		or = p.take("|")
		joined := or || p.take("&") || p.take(",")
		switch {
		case p.rest == "" && closer == "": // Slurm lets an operator end the text.
			return items, nil
		case joined:
		case p.rest == "":
			return nil, fmt.Errorf("a %s is missing", closer)
		case closer != "" && p.take(closer):
			return items, nil
		default:
			return nil, fmt.Errorf("& or | is missing before %.20q", p.rest)
		}
	}
}

func (p *parser) item() (it item, err error) {
	switch {
	case p.take("["):
		if p.sawBracket || p.inParentheses {
			return it, errors.New("brackets may be used once, outside parentheses")
		}
		p.sawBracket = true
		it.bracket, err = p.sequence("]")
		return it, err
	case p.take("("):
		it.group, err = p.group()
	default:
		it.name, err = p.name()
	}
	if err != nil || !p.take("*") {
		return it, err
	}
	text := p.word()
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil || count == 0 {
		return it, fmt.Errorf("%.20q is not a count of nodes", text)
	}
	it.count = int(count)
	return it, nil
}

func (p *parser) group() (Expr, error) {
	if p.inParentheses {
		return Expr{}, errors.New("parentheses do not nest")
	}
	p.inParentheses = true
	items, err := p.sequence(")")
	p.inParentheses = false
	if slices.ContainsFunc(items, counted) {
		return Expr{}, errors.New("a count belongs after the parentheses")
	}
	return expr(items), err
}

func (p *parser) name() (string, error) {
	name := p.word()
	if name == "" {
		return "", fmt.Errorf("a feature is missing before %.20q", p.rest)
	}
	if p.names = append(p.names, name); len(p.names) > MaxNames {
		return "", fmt.Errorf("it has more than %d features", MaxNames)
	}
	return name, nil
}

func (p *parser) word() string {
	end := strings.IndexAny(p.rest, punctuation)
	if end < 0 {
		end = len(p.rest)
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	return word
}
