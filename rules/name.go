package rules

import "strings"

// trimName drops a trailing "*" or "/version" from an agent's name. Where that
// would leave nothing the name stays, so that only "*" itself means everyone.
func trimName(name string) string {
	for rest := name; rest != ""; {
		if last := len(rest) - 1; rest[last] == '*' || rest[last] == ' ' {
			rest = rest[:last]
		} else if slash := strings.LastIndexByte(rest, '/'); slash >= 0 && isVersion(rest[slash+1:]) {
			rest = rest[:slash]
		} else {
			return rest
		}
	}
	return name
}

func isVersion(s string) bool {
	s = strings.TrimPrefix(s, "v")
	return s != "" && isDigit(s[0]) && !strings.ContainsAny(s, " \t()")
}

// firstWord returns the name that a crawler which stops at the first space
// sees in name, or "" if there is no such reading.
func firstWord(name string) string {
	end := strings.IndexAny(name, " \t,")
	if end < 0 {
		return ""
	}
	word := trimName(name[:end])
	// A pasted User-Agent header starts so, whichever crawler it is about.
	if strings.EqualFold(word, "Mozilla") {
		return ""
	}
	return word
}

func lowerName(name string) string { return string(appendLower(make([]byte, 0, 64), name)) }

func appendLower(dst []byte, s string) []byte {
	for i := range len(s) {
		dst = append(dst, lower(s[i]))
	}
	return dst
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func isLetter(c byte) bool { return 'a' <= lower(c) && lower(c) <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
