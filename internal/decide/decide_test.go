package decide

import (
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

var claimNames = []string{"verified", "pass", "reader", "POST", "wanted", "helper", "download", "part", "feed_url"}

func inWords(claims Claims) string {
	var with, without []string
	for i, name := range claimNames {
		if claims.Has(1 << i) {
			with = append(with, name)
		} else {
			without = append(without, name)
		}
	}
	switch {
	case with == nil:
		return "nobody"
	case without == nil:
		return "all"
	case len(without) == 1:
		return "all but " + without[0]
	}
	return strings.Join(with, ", ")
}

func TestTheManualPrintsEachReasonsDefaultAndWhoIsSpared(t *testing.T) {
	if everyClaim != 1<<len(claimNames)-1 {
		t.Fatal("a claim has no name")
	}
	manual, err := os.ReadFile("../../docs/decision.md")
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)`[^|]*\\|[^|]+\\| (block|flag|off) \\| ([^|]+) \\|").FindAllStringSubmatch(string(manual), -1) {
		got = append(got, strings.Join(row[1:], " | "))
	}
	for why := range reason.Every.All() {
		want = append(want, why.String()+" | "+why.Default().String()+" | "+inWords(spared[why]))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the manual has:\n%s\n\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// With no pointer in what it is given, and no package that remembers, Decide has nothing to write to.
func TestDecideCannotWrite(t *testing.T) {
	var check func(path string, kind reflect.Type)
	check = func(path string, kind reflect.Type) {
		switch kind.Kind() {
		case reflect.Struct:
			for field := range kind.Fields() {
				check(path+"."+field.Name, field.Type)
			}
		case reflect.Array:
			check(path, kind.Elem())
		case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Func, reflect.Chan, reflect.Interface, reflect.UnsafePointer:
			t.Errorf("%s is a %s", path, kind.Kind())
		default:
		}
	}
	for argument := range reflect.TypeOf(Decide).Ins() {
		check(argument.Name(), argument)
	}
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(imports), "internal/reason") || regexp.MustCompile(`internal/(ledger|tally|site)\b`).Match(imports) {
		t.Errorf("%v; it imports:\n%s", err, imports)
	}
}

// A reason without a check makes this panic.
func TestNothingIsHeldAgainstAPlainBrowser(t *testing.T) {
	var strict Policy
	for why := range reason.Every.All() {
		strict.Actions[why] = reason.Block
	}
	if v := Decide(Facts{Request: Request{Reads: true, Navigation: true, Page: true}}, strict); v != (Verdict{}) {
		t.Errorf("%+v", v)
	}
}
