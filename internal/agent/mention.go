package agent

// mention is a robots.txt name and where it stands.
type mention struct {
	span
	siteName
	// sure is set where a phone's model name could not stand.
	sure bool
	// addOn is set among Internet Explorer's add-ons, which some sites list as if they were bots.
	addOn bool
}

// provesBot reports whether the mention alone makes a crawler of what looks like a browser.
func (m mention) provesBot(onDevice bool) bool {
	return m.found() && !m.ofApp && !m.addOn && (m.sure || !onDevice)
}

// noteMention keeps the site's name for the client's own name, or else the longest.
// It passes over the places where a model name or an app's details may stand.
func (r *reading) noteMention(w span, announced bool) {
	if r.modelDepth > 0 || r.likening {
		return
	}
	name := r.site.longest(r.ua[w.start:])
	if name == nil || len(name.text) < w.end-w.start && !endsName(r.ua[:w.end], w.start+len(name.text)) {
		return
	}
	m := mention{span: span{w.start, w.start + len(name.text)}, siteName: name.value, addOn: r.addOnDepth > 0}
	m.sure = announced || r.has(roleMozilla) && at(r.ua, m.end) == '/'
	opens := w.start == r.first.start || announced
	inApp := r.has(roleApp) && r.has(roleMozilla|roleDevice)
	if !opens && (m.ofApp || inApp || r.has(roleDevice) && !m.sure) {
		return
	}
	old := r.mention
	if !old.found() || old.ofApp || old.addOn && !m.addOn || !r.siteNamesOwn() && m.end-m.start > old.end-old.start {
		r.mention = m
	}
}

// siteNamesOwn reports whether the site has a name for what the client calls itself.
func (r *reading) siteNamesOwn() bool {
	return r.own.found() && r.mention.found() && !r.mention.ofApp && r.mention.start == r.own.start
}
