package load

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	plain   = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	chunked = "HTTP/1.1 403 Forbidden\r\nGatekeeper-Reason: banned\r\nTransfer-Encoding: chunked\r\n\r\n" +
		"a\r\n01234\r\n789\r\n1\r\nx\r\n0\r\n\r\n"
	closing = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
)

func trickle(text string) *bufio.Reader {
	return bufio.NewReader(iotest.OneByteReader(strings.NewReader(text)))
}

func TestReadsResponsesInARow(t *testing.T) {
	in := trickle(plain + chunked + closing)
	for _, want := range []response{{status: 200}, {status: 403, reason: "banned"}, {status: 200, last: true}} {
		if got, err := readResponse(in); got != want || err != nil {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestACutResponseIsAnError(t *testing.T) {
	for _, whole := range []string{plain, chunked} {
		for n := range len(whole) {
			if _, err := readResponse(trickle(whole[:n])); err == nil {
				t.Errorf("%q was accepted", whole[:n])
			}
		}
	}
}

func TestNonsenseIsAnError(t *testing.T) {
	for _, text := range []string{"200 OK\r\nContent-Length: 0\r\n\r\n", "HTTP/1.1 OK\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"} {
		if _, err := readResponse(trickle(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
