package accesslog

import (
	"strconv"
	"strings"
)

// originForm reduces a request's target to a path and query.
func originForm(target string) string {
	if strings.HasPrefix(target, "/") {
		return target
	}
	_, rest, _ := strings.Cut(target, "://")
	start := strings.IndexAny(rest, "/?")
	switch {
	case start < 0:
		return "/"
	case rest[start] == '?':
		return "/" + rest[start:]
	}
	return rest[start:]
}

// number reads a number that is not negative, and fits an int64.
func number(s string) (float64, bool) {
	if n, err := strconv.ParseFloat(s, 64); err == nil && 0 <= n && n < 1<<63 {
		return n, true
	}
	return 0, false
}
