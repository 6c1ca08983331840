package stats

import (
	"math"
	"slices"
	"testing"
)

func TestQuantileInterpolatesAndKeepsTheOrder(t *testing.T) {
	s := Sample{40, 10, 30, 20}
	for q, want := range map[float64]float64{0: 10, 0.25: 17.5, 0.5: 25, 0.75: 32.5, 1: 40} {
		if got := s.Quantile(q); got != want {
			t.Errorf("quantile %v = %v, want %v", q, got, want)
		}
	}
	if !slices.Equal(s, Sample{40, 10, 30, 20}) {
		t.Errorf("the sample became %v, which breaks its pairs", s)
	}
}

func TestTinySamples(t *testing.T) {
	if got := (Sample{7}).Median(); got != 7 {
		t.Errorf("the median of one = %v", got)
	}
	if got := (Sample{}).Median(); !math.IsNaN(got) {
		t.Errorf("the median of none = %v", got)
	}
}

func TestPairingCancelsASlowSpell(t *testing.T) {
	if got := (Sample{9, 90, 18}).Over(Sample{10, 100, 20}); !slices.Equal(got, Sample{0.9, 0.9, 0.9}) {
		t.Errorf("ratios = %v", got)
	}
}
