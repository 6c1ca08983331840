package text

import (
	"fmt"
	"slices"
	"strings"
)

// ParseName reads one of a type's names into the value that is its index. what is the type, as the owner knows it.
func ParseName[T ~uint8](into *T, what string, name []byte, names ...string) error {
	i := slices.Index(names, string(name))
	if i < 0 {
		return fmt.Errorf("unknown %s %q; accepted: %s", what, name, strings.TrimPrefix(strings.Join(names, ", "), ", "))
	}
	*into = T(i)
	return nil
}
