package getopt

import "strings"

const (
	pageWidth  = 80
	helpColumn = 32
)

// Help returns the text of --help: each supported option with what it does,
// then the names of the refused ones.
func (t *Table[S]) Help() string {
	var b strings.Builder
	b.WriteString(strings.TrimSpace("Usage: "+t.Command+" [OPTION...] "+t.Operands) + "\n")
	if t.Summary != "" {
		b.WriteString(Fill("", strings.Fields(t.Summary), 0))
	}
	b.WriteString("\n")
	var refused []string
	for i := range t.Options {
		if option := &t.Options[i]; option.Refused != "" {
			refused = append(refused, option.Name())
		} else {
			b.WriteString(option.help())
		}
	}
	if len(refused) > 0 {
		b.WriteString("\n" + Fill("Not supported:", refused, 2))
	}
	return b.String()
}

// Usage returns the text of --usage: the supported options without explanation.
func (t *Table[S]) Usage() string {
	var words []string
	for i := range t.Options {
		if option := &t.Options[i]; option.Refused == "" {
			words = append(words, "["+option.synopsis()+"]")
		}
	}
	if t.Operands != "" {
		words = append(words, t.Operands)
	}
	return Fill("Usage: "+t.Command, words, len("Usage: "))
}

// synopsis returns the option's name with its value, as it is typed.
func (o *Option[S]) synopsis() string {
	switch {
	case o.Arg == None:
		return o.Name()
	case o.Arg == Required && o.Long == "":
		return o.Name() + " " + o.Value
	case o.Arg == Required:
		return o.Name() + "=" + o.Value
	case o.Long == "":
		return o.Name() + "[" + o.Value + "]"
	default:
		return o.Name() + "[=" + o.Value + "]"
	}
}

func (o *Option[S]) help() string {
	head := "  "
	switch {
	case o.Short == 0:
		head += "    "
	case o.Long != "":
		head += "-" + string(o.Short) + ", "
	}
	head += o.synopsis()
	text := o.Help
	if len(o.Aliases) > 0 {
		text += " (also --" + strings.Join(o.Aliases, ", --") + ")"
	}
	if len(o.Env) > 0 {
		text += " [$" + strings.Join(o.Env, ", $") + "]"
	}
	above := ""
	if len(head) >= helpColumn-1 {
		above, head = head+"\n", ""
	}
	return above + Fill(head+strings.Repeat(" ", helpColumn-1-len(head)), strings.Fields(text), helpColumn)
}

// Fill sets words after head in lines of the page's width, indenting all but the first.
func Fill(head string, words []string, indent int) string {
	var b strings.Builder
	line := head
	for i, word := range words {
		switch {
		case line == "":
			line = word
		case i > 0 && len(line)+1+len(word) > pageWidth:
			b.WriteString(line + "\n")
			line = strings.Repeat(" ", indent) + word
		default:
			line += " " + word
		}
	}
	return b.String() + line + "\n"
}
