// Package traffic makes up a site and its visitors. A request is a pure function
// of its number, so two servers can be sent the very same ones. Client addresses
// only ever travel in headers and log lines.
package traffic

import (
	"net/http"
	"strconv"
	"time"
)

// Request is a GET, as a proxy passes it on, and the answer that is right for it.
type Request struct {
	Host, Target, Agent, Address string
	Browser, Part, Close         bool // a browser asks for a page, or else for a part of one
	Want                         Want
}

// Source returns request number i.
type Source func(i int) Request

// Want describes the right answer.
type Want struct {
	Served bool   // 200 is right
	Status int    // this refusal is right
	Reason string // of that refusal
	// Limited makes it right, too, to refuse it as one of too many.
	Limited bool
}

var (
	served  = Want{Served: true}
	limited = Want{Served: true, Limited: true}
)

func forbidden(reason string) Want { return Want{Status: http.StatusForbidden, Reason: reason} }

// Accepts reports whether an answer is right.
func (w Want) Accepts(status int, reason string) bool {
	if status == http.StatusOK {
		return w.Served
	}
	return status == w.Status && reason == w.Reason || w.Limited && (reason == "swarm" || reason == "heavy")
}

// Ungated is the same traffic for a server that refuses nobody.
func (s Source) Ungated() Source { return s.wanting(served) }

// Undecided is the same traffic while the gate may not yet have taken it for a swarm.
func (s Source) Undecided() Source { return s.wanting(limited) }

func (s Source) wanting(want Want) Source {
	return func(i int) Request {
		r := s(i)
		r.Want = want
		return r
	}
}

// Closing is the same traffic, with a connection for each request.
func (s Source) Closing() Source {
	return func(i int) Request {
		r := s(i)
		r.Close = true
		return r
	}
}

// Mix takes a request from each source in turn. They all see the mix's own
// numbers, so no two that make an address from the number make the same one.
func Mix(sources ...Source) Source {
	return func(i int) Request { return sources[i%len(sources)](i) }
}

const browserHeaders = "Sec-Ch-Ua: \"Chromium\";v=\"140\", \"Not=A?Brand\";v=\"24\", \"Google Chrome\";v=\"140\"\r\n" +
	"Sec-Ch-Ua-Mobile: ?0\r\n" +
	"Sec-Ch-Ua-Platform: \"Windows\"\r\n" +
	"Upgrade-Insecure-Requests: 1\r\n" +
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8\r\n" +
	"Sec-Fetch-Site: same-origin\r\n" +
	"Sec-Fetch-Mode: navigate\r\n" +
	"Sec-Fetch-User: ?1\r\n" +
	"Sec-Fetch-Dest: document\r\n" +
	"Referer: https://" + Host + "/\r\n" +
	"Accept-Encoding: gzip, deflate, br, zstd\r\n" +
	"Accept-Language: en-GB,en;q=0.9\r\n" +
	"Cookie: theme=dark; basket=5f2c9a7e41d8\r\n"

const partHeaders = "Accept: text/css,*/*;q=0.1\r\n" +
	"Sec-Ch-Ua: \"Chromium\";v=\"140\", \"Not=A?Brand\";v=\"24\", \"Google Chrome\";v=\"140\"\r\n" +
	"Sec-Ch-Ua-Mobile: ?0\r\nSec-Ch-Ua-Platform: \"Windows\"\r\n" +
	"Sec-Fetch-Site: same-origin\r\nSec-Fetch-Mode: no-cors\r\nSec-Fetch-Dest: style\r\n" +
	"Referer: https://" + Host + "/\r\n" +
	"Accept-Encoding: gzip, deflate, br, zstd\r\nAccept-Language: en-GB,en;q=0.9\r\n"

const botHeaders = "Accept: */*\r\nAccept-Encoding: gzip, br\r\n"

// AppendHTTP appends the request in HTTP/1.1.
func (r Request) AppendHTTP(b []byte) []byte {
	rest := botHeaders
	if r.Part {
		rest = partHeaders
	} else if r.Browser {
		rest = browserHeaders
	}
	if r.Close {
		rest += "Connection: close\r\n"
	}
	return appendAll(b, "GET ", r.Target, " HTTP/1.1\r\nHost: ", r.Host, "\r\nUser-Agent: ", r.Agent, "\r\n", rest,
		"X-Forwarded-For: ", r.Address, "\r\nX-Forwarded-Proto: https\r\n\r\n")
}

const logTime = "02/Jan/2006:15:04:05 -0700"

// AppendLog appends the request as a line in the combined log format.
func (r Request) AppendLog(b []byte, at time.Time) []byte {
	b = at.AppendFormat(appendAll(b, r.Address, " - - ["), logTime)
	return appendAll(b, `] "GET `, r.Target, ` HTTP/1.1" 200 5120 "-" "`, r.Agent, "\"\n")
}

func appendAll(b []byte, parts ...string) []byte {
	for _, part := range parts {
		b = append(b, part...)
	}
	return b
}

func number(i int) string { return strconv.Itoa(i) }
