package tally

// Rewritten returns a stored bucket as this version would store it.
func Rewritten(note []byte) ([]byte, error) {
	b, err := decode(note, maxRows, "")
	if err != nil {
		return nil, err
	}
	return b.encode(openBytes), nil
}

// Points is how many a replay holds.
func (t *Tally) Points() int { return t.shards[0].buckets[0].points }
