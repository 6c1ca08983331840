package botauth

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"
)

// maxBaseSize bounds the hashing that one signature can ask for.
const maxBaseSize = 64 << 10

// signatureBase builds the signed text, as in RFC 9421, section 2.5.
func signatureBase(r *http.Request, input httpsfv.InnerList) ([]byte, bool) {
	var base []byte
	var seen []string
	for _, component := range input.Items {
		identifier, err := httpsfv.Marshal(component)
		if err != nil || slices.Contains(seen, identifier) {
			return nil, false
		}
		seen = append(seen, identifier)
		value, ok := componentValue(r, component)
		if !ok || len(base)+len(value) > maxBaseSize {
			return nil, false
		}
		base = fmt.Appendf(base, "%s: %s\n", identifier, value)
	}
	params, ok := serialize(httpsfv.List{input})
	return append(base, `"@signature-params": `+params...), ok
}

func componentValue(r *http.Request, component httpsfv.Item) (string, bool) {
	name, _ := component.Value.(string)
	params := component.Params.Names()
	switch {
	case name == "" || name != strings.ToLower(name):
		return "", false
	case name[0] != '@':
		return fieldValue(r, name, component.Params)
	case name == "@query-param" && slices.Equal(params, []string{"name"}):
		return queryParam(r.URL, param[string](component.Params, "name"))
	case len(params) > 0:
		return "", false
	}
	switch name {
	case "@method":
		return r.Method, true
	case "@authority":
		return authority(r.URL.Scheme, cmp.Or(r.Host, r.URL.Host)), true
	case "@scheme":
		return r.URL.Scheme, true
	case "@target-uri":
		return r.URL.Scheme + "://" + authority(r.URL.Scheme, cmp.Or(r.Host, r.URL.Host)) + r.URL.RequestURI(), true
	case "@request-target":
		return r.URL.RequestURI(), true
	case "@path":
		return cmp.Or(r.URL.EscapedPath(), "/"), true
	case "@query":
		return "?" + r.URL.RawQuery, true
	}
	return "", false
}

func authority(scheme, host string) string {
	defaultPort := ":443"
	if scheme == "http" {
		defaultPort = ":80"
	}
	return strings.TrimSuffix(strings.ToLower(host), defaultPort)
}

// formEscapes turns Go's query escaping into that of RFC 9421, section 2.2.8.
var formEscapes = strings.NewReplacer("+", "%20", "%2A", "*", "~", "%7E")

func queryParam(u *url.URL, escapedName string) (string, bool) {
	name, err := url.QueryUnescape(escapedName)
	if err != nil || len(u.RawQuery) > maxHeaderSize {
		return "", false
	}
	values := u.Query()[name]
	if len(values) != 1 {
		return "", false
	}
	return formEscapes.Replace(url.QueryEscape(values[0])), true
}

func fieldValue(r *http.Request, name string, params *httpsfv.Params) (string, bool) {
	lines := slices.Clone(r.Header.Values(name))
	if name == "host" {
		// net/http moves this field out of the header.
		lines = []string{r.Host}
	}
	if len(lines) == 0 || sizeOf(lines) > maxHeaderSize {
		return "", false
	}
	for i, line := range lines {
		lines[i] = strings.Trim(line, " \t")
	}
	switch strings.Join(params.Names(), ";") {
	case "":
		return strings.Join(lines, ", "), true
	case "key", "key;sf", "sf;key":
		if dictionary, err := httpsfv.UnmarshalDictionary(lines); err == nil {
			if member, ok := dictionary.Get(param[string](params, "key")); ok {
				return serialize(httpsfv.List{member})
			}
		}
	case "sf":
		// The field's type is not known here, but an item reads as a list of one.
		if list, err := httpsfv.UnmarshalList(lines); err == nil {
			return serialize(list)
		}
		if dictionary, err := httpsfv.UnmarshalDictionary(lines); err == nil {
			return serialize(dictionary)
		}
	case "bs":
		var list httpsfv.List
		for _, line := range lines {
			list = append(list, httpsfv.NewItem([]byte(line)))
		}
		return serialize(list)
	}
	return "", false
}

func serialize(value httpsfv.StructuredFieldValue) (string, bool) {
	text, err := httpsfv.Marshal(value)
	return text, err == nil
}
