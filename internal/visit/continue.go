package visit

import (
	"net/http"
	"strings"
)

// ContinueParam marks the continue page's POST. The form posts to the URL that
// was refused, so that the press reaches a gate which guards only some paths.
const ContinueParam = "gatekeeper-continue"

// PressesContinue reports whether the request is the continue page's POST.
func (r *Request) PressesContinue() bool {
	if r.Method != http.MethodPost {
		return false
	}
	_, _, ok := r.CutContinue()
	return ok
}

// CutContinue splits the target into the URL that was refused and the value of
// ContinueParam, which the form puts last.
func (r *Request) CutContinue() (refused, value string, ok bool) {
	query := strings.IndexByte(r.Target, '?')
	if query < 0 {
		return "", "", false
	}
	last := max(query, strings.LastIndexByte(r.Target, '&'))
	value, ok = strings.CutPrefix(r.Target[last+1:], ContinueParam+"=")
	return r.Target[:last], value, ok
}
