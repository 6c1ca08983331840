package agent

const (
	maxUserAgent = 1024
	maxName      = 64
)

// Classify tells who a User-Agent says is asking. The site's names may be nil.
func (c *Catalog) Classify(userAgent string, site *Names) Identity {
	if userAgent == "" {
		return Identity{Kind: Crawler, Purpose: Other}
	}
	return Identity{}
}
