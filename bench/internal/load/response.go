package load

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

type response struct {
	status int
	reason string
	last   bool // the server closes the connection after it
}

// readResponse knows only as much HTTP as Caddy speaks here: header names in
// their canonical case, and a body that has a length or is chunked.
func readResponse(in *bufio.Reader) (r response, err error) {
	line, err := readLine(in)
	if err != nil {
		return r, err
	}
	rest, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 "))
	if r.status, err = strconv.Atoi(string(rest[:min(len(rest), 3)])); !ok || err != nil {
		return r, fmt.Errorf("bad status line %q", line)
	}
	length, chunked := -1, false
	for {
		if line, err = readLine(in); err != nil {
			return r, err
		}
		if len(line) == 0 {
			break
		}
		name, value, _ := bytes.Cut(line, []byte(": "))
		switch string(name) {
		case "Content-Length":
			if length, err = strconv.Atoi(string(value)); err != nil {
				return r, err
			}
		case "Transfer-Encoding":
			chunked = true
		case "Connection":
			r.last = string(value) == "close"
		case "Gatekeeper-Reason":
			r.reason = string(value)
		}
	}
	switch {
	case chunked:
		return r, skipChunks(in)
	case length < 0:
		return r, errors.New("a response has no length")
	}
	_, err = in.Discard(length)
	return r, err
}

func skipChunks(in *bufio.Reader) error {
	for {
		line, err := readLine(in)
		if err != nil {
			return err
		}
		size, err := strconv.ParseUint(string(line), 16, 31)
		if err != nil {
			return err
		}
		if _, err := in.Discard(int(size) + len("\r\n")); err != nil || size == 0 {
			return err
		}
	}
}

func readLine(in *bufio.Reader) ([]byte, error) {
	line, err := in.ReadSlice('\n')
	return bytes.TrimSuffix(line, []byte("\r\n")), err
}
