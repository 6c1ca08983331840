package ledger

import "time"

// No Crawl-delay is worth a longer wait than maxDebt, which keeps sums from overflowing.
const maxDebt = 365 * 24 * time.Hour

// Debt returns how far ahead of its pace key is: the time that it must rest to owe nothing.
func (l *Ledger) Debt(key Key, now time.Time) time.Duration {
	paidAt, ok := l.tables.Load().pace.Get(key)
	if !ok {
		return 0
	}
	return time.Duration(max(0, paidAt-now.UnixNano()))
}

// Charge adds cost to key's debt.
func (l *Ledger) Charge(key Key, cost time.Duration, now time.Time) {
	charge := Charge{Key: key, At: now.UnixNano(), Cost: min(cost, maxDebt)}
	l.charge(charge)
	if l.out.sharing.Load() {
		l.out.charge(charge)
	}
}

func (l *Ledger) charge(c Charge) {
	if c.Cost <= 0 {
		return
	}
	l.tables.Load().pace.Update(c.Key, func(paidAt *int64) {
		*paidAt = min(max(*paidAt, c.At)+int64(min(c.Cost, maxDebt)), c.At+int64(maxDebt))
	})
}
