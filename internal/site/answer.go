package site

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Answer is what came of one request for robots.txt.
type Answer struct {
	*version
	outcome   outcome
	cause     string // why it holds no rules, for the owner
	metNoGate bool
	plainHTTP bool
}

type outcome uint8

const (
	unasked outcome = iota
	served          // a file with rules
	missing         // the site has no file, or one with no rules
	moved           // a redirect
	refused         // a 4xx that may be meant for this client alone
	failed          // a 5xx, or no whole answer
)

// Served returns the answer of a site that served body.
func Served(body []byte) Answer {
	v := versionOf(body)
	switch warnings := v.File.Warnings(); {
	case v.binds():
		return Answer{version: v, outcome: served}
	case len(body) == 0:
		return none(missing, "it is empty")
	case len(warnings) > 0 && warnings[0].Line == 0:
		return Answer{version: v, outcome: missing, cause: warnings[0].Message}
	}
	return Answer{version: v, outcome: missing, cause: "it has no User-agent line"}
}

// Failed returns the answer of a site that gave none.
func Failed(err error) Answer { return none(failed, err.Error()) }

func none(how outcome, cause string) Answer {
	return Answer{version: noRules.version, outcome: how, cause: cause}
}

// capture is a ResponseWriter that keeps as much of a robots.txt as is used. Once it is
// full it changes nothing but header, so the rest may be read while the handler winds down.
type capture struct {
	header   http.Header
	overflow func(rest []byte) (int, error) // is written what does not fit

	status             int // zero if nothing was written, which stands for 200
	location, encoding string
	body               []byte
}

func (c *capture) Header() http.Header { return c.header }

func (c *capture) Flush() {}

func (c *capture) WriteHeader(status int) {
	if c.status == 0 && status >= http.StatusOK {
		c.status, c.location, c.encoding = status, c.header.Get("Location"), strings.ToLower(c.header.Get("Content-Encoding"))
	}
}

func (c *capture) Write(p []byte) (int, error) {
	c.WriteHeader(http.StatusOK)
	kept := min(len(p), maxRobots-len(c.body))
	if kept > 0 {
		c.body = append(c.body, p[:kept]...)
	}
	if kept == len(p) {
		return kept, nil
	}
	n, err := c.overflow(p[kept:])
	return kept + n, err
}

// answer says what the body means under that status.
func (c *capture) answer(status int) Answer {
	const clientGone = 499
	cause := fmt.Sprintf("the site answered %d", status)
	switch {
	case status >= clientGone || status == http.StatusTooManyRequests:
		return none(failed, cause)
	case status == http.StatusNotFound || status == http.StatusGone:
		return none(missing, cause)
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest && c.location != "":
		return none(moved, cause)
	case status >= http.StatusMultipleChoices || status == http.StatusPartialContent:
		return none(refused, fmt.Sprintf("the site refused the gate's own request with %d", status))
	}
	body := c.body
	switch c.encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(io.LimitReader(unzipped, maxRobots))
		}
		if err != nil {
			return Failed(fmt.Errorf("the site's answer is broken gzip: %w", err))
		}
	default:
		return Failed(fmt.Errorf("the site answered in the encoding %q, which was not asked for", c.encoding))
	}
	return Served(body)
}
