package rules

import "bytes"

// trimBOM drops a UTF-8 byte order mark, or as much of one as is there.
func trimBOM(body []byte) []byte {
	for _, c := range []byte("\uFEFF") {
		if len(body) == 0 || body[0] != c {
			break
		}
		body = body[1:]
	}
	return body
}

// trimToSize drops what lies past MaxSize, and the line that the limit cuts:
// the start of "Disallow: /private" would close the whole site.
func trimToSize(body []byte) []byte {
	if len(body) <= MaxSize {
		return body
	}
	return body[:max(0, bytes.LastIndexAny(body[:MaxSize+1], "\r\n"))]
}

// unreadable returns the warning for a body that is not plain text, or "".
func unreadable(body []byte) string {
	text := bytes.TrimLeft(trimBOM(body), " \t\r\n")
	switch {
	case isUTF16(body):
		return warnUTF16
	case len(text) > 1 && text[0] == '<' && (isLetter(text[1]) || text[1] == '!' || text[1] == '?'):
		return warnHTML
	case bytes.HasPrefix(body, []byte(`{\rtf`)):
		return warnRichText
	case bytes.HasPrefix(body, []byte("\x1f\x8b")):
		return warnGzip
	}
	return ""
}

func isUTF16(body []byte) bool {
	if bytes.HasPrefix(body, []byte("\xff\xfe")) || bytes.HasPrefix(body, []byte("\xfe\xff")) {
		return true
	}
	// Without a byte order mark, every other byte of ASCII text is zero.
	return len(body) >= 4 && (body[0]|body[2] == 0) != (body[1]|body[3] == 0)
}
