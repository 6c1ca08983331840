package accesslog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// logFile is a log that may not be open yet.
type logFile struct {
	name string // printable
	path string
	info fs.FileInfo // nil for standard input
}

// isPipe reports whether the log cannot be read twice.
func (f *logFile) isPipe() bool { return f.info == nil || !f.info.Mode().IsRegular() }

func (r *reader) resolve(paths []string) (logs []*logFile, err error) {
	for _, path := range paths {
		f := &logFile{name: "standard input", path: path}
		if path != "-" {
			if f.info, err = os.Stat(path); err != nil {
				return nil, err
			}
			if f.name = text.Printable(path); f.info.IsDir() {
				return nil, fmt.Errorf("%s is a directory: name the logs in it", f.name)
			}
		}
		if slices.ContainsFunc(logs, func(other *logFile) bool { return path == other.path || os.SameFile(f.info, other.info) }) {
			r.warn(f.name, "it was given twice, and is read once")
			continue
		}
		logs = append(logs, f)
	}
	return logs, nil
}

// read yields a log's entries in the order of its lines, and judges the log if it gets to its end.
func (r *reader) read(ctx context.Context, f *logFile, yield func(*Entry) bool) error {
	stored := &source{Reader: r.Stdin}
	if f.info != nil {
		file, err := os.Open(f.path)
		if err != nil {
			return err
		}
		defer file.Close()
		stored.Reader = file
	}
	plain, err := decompress(stored)
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	p := &parser{format: r.Format}
	lines := scanLines(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), &p.counts.number)
	for ctx.Err() == nil && lines.Scan() {
		e, cause := p.parse(lines.Text())
		if cause != nil {
			r.skip(f.name, &p.counts, cause)
			continue
		}
		p.counts.entries++
		p.counts.anyAgent = p.counts.anyAgent || e.UserAgent != ""
		e.lineSize = len(p.counts.line)
		if !yield(e) {
			return nil
		}
	}
	if err := cmp.Or(ctx.Err(), stored.failed, r.conclude(f.name, &p.counts, lines.Err())); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return nil
}

// source is a log's bytes as stored. It remembers its own failure, which tells a
// disk's error from a decompressor's.
type source struct {
	io.Reader
	failed error
}

func (s *source) Read(into []byte) (int, error) {
	n, err := s.Reader.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		s.failed = err
	}
	return n, err
}
