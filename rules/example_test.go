package rules_test

import (
	"fmt"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

func Example() {
	file := rules.Parse([]byte(`User-agent: *
Disallow: /admin
Crawl-delay: 2
`))
	fmt.Println(file.Allowed("ExampleBot", "https://example.com/blog"))

	group := file.Group("ExampleBot")
	allowed, rule := group.Match("/admin/users?page=2")
	fmt.Println(allowed, rule.Line, rule.Text)

	wait, _ := group.Interval(time.Now())
	fmt.Println(wait)
	// Output:
	// true
	// false 2 Disallow: /admin
	// 2s
}
