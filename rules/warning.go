package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// Warning is something in a file that will not do what its author meant.
type Warning struct {
	// Line counts from 1. It is 0 for a warning about the whole file.
	Line int
	// Message says what will happen and how to fix it. Text from the file is
	// shortened and quoted, so the message is safe to print on a terminal.
	Message string
}

const (
	maxWarnings = 100
	maxQuoted   = 80
)

// A linter collects warnings. It has no say in how the file is read.
type linter struct {
	warnings []Warning
	dropped  int
}

// warn is [linter.warnAt] with the line's text for the first argument.
func (w *linter) warn(l *line, format string, args ...any) {
	w.warnAt(l.number, format, append([]any{l.text}, args...)...)
}

// warnAt quotes every string among args, since they come from the file.
func (w *linter) warnAt(number int, format string, args ...any) {
	if len(w.warnings) >= maxWarnings {
		w.dropped++
		return
	}
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = quote(text)
		}
	}
	w.warnings = append(w.warnings, Warning{number, fmt.Sprintf(format, args...)})
}

func quote(text string) string {
	if len(text) > maxQuoted {
		return strconv.Quote(text[:maxQuoted]) + "..."
	}
	return strconv.Quote(text)
}

func (w *linter) sorted() []Warning {
	slices.SortStableFunc(w.warnings, func(a, b Warning) int { return cmp.Compare(a.Line, b.Line) })
	if w.dropped > 0 {
		return append(w.warnings, Warning{Message: fmt.Sprintf("%d more warnings are not shown; fix these and check again", w.dropped)})
	}
	return w.warnings
}
