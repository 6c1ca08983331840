package accesslog

import (
	"context"
	"errors"
	"io"
)

// Options are the optional parts of a Read.
type Options struct {
	Stdin    io.Reader
	Progress func(done, total int64)
}

// Stats say how a Read went.
type Stats struct {
	Entries, Skipped int
	Examples         []BadLine
	Warnings         []string // about whole files, such as one that is cut off
}

// BadLine is a line that was skipped.
type BadLine struct {
	File  string `json:"file"`
	Line  int    `json:"line"`
	Cause string `json:"cause"`
	Text  string `json:"text"`
}

// Read calls each for every request in the logs.
func Read(context.Context, []string, Options, func(*Entry)) (Stats, error) {
	return Stats{}, errors.ErrUnsupported
}
