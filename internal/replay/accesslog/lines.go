package accesslog

import (
	"bufio"
	"bytes"
	"io"
)

const maxLine = 1 << 20

// scanLines yields lines that end in LF, CRLF or CR, and counts them in number. Of one that is longer than
// maxLine it yields that much and then blanks, where a plain Scanner would give up on the log.
func scanLines(r io.Reader, number *int) *bufio.Scanner {
	lines, unfinished := bufio.NewScanner(r), false
	lines.Buffer(make([]byte, 64<<10), maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		if line == nil {
			line = bytes.TrimSuffix(data, []byte("\r")) // it may be half of a CRLF
		}
		if cr := bytes.IndexByte(line, '\r'); cr >= 0 {
			advance, line = cr+1, line[:cr]
		}
		if advance == 0 && len(data) < maxLine {
			return 0, nil, err
		}
		if unfinished {
			line = []byte{}
		} else {
			*number++
		}
		if unfinished = advance == 0; unfinished {
			advance = len(bytes.TrimSuffix(data, []byte("\r")))
		}
		return advance, line, err
	})
	return lines
}
