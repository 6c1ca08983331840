package report

// List is the first rows of a section.
type List[T any] struct {
	Rows []T `json:"rows"`
	More int `json:"more,omitempty"` // rows that were counted, and are not shown
	// Approximate is set if there was no room to count everything. Counts may then be low, never high.
	Approximate bool `json:"approximate,omitempty"`
}

func listOf[T any](rows []T, limit int, approximate bool) List[T] {
	shown := min(len(rows), limit)
	return List[T]{Rows: rows[:shown], More: len(rows) - shown, Approximate: approximate}
}

func convertList[From, To any](list List[From], to func(From) To) List[To] {
	return List[To]{convert(list.Rows, to), list.More, list.Approximate}
}

// convert never returns nil, which JSON would write as null.
func convert[From, To any](all []From, to func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = to(one)
	}
	return converted
}
