// Package stats sums up noisy measurements.
package stats

import (
	"math"
	"slices"
)

// Sample is a set of measurements. Every figure of an empty one is NaN.
type Sample []float64

// Quantile interpolates between the two nearest measurements. q is from 0 to 1.
func (s Sample) Quantile(q float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	whole, fraction := math.Modf(q * float64(len(s)-1))
	below := int(whole)
	above := min(below+1, len(s)-1)
	return sorted[below] + fraction*(sorted[above]-sorted[below])
}

// Median is the middle measurement.
func (s Sample) Median() float64 { return s.Quantile(0.5) }

// Max is the largest measurement.
func (s Sample) Max() float64 { return s.Quantile(1) }

// Sum adds the measurements up.
func (s Sample) Sum() (sum float64) {
	for _, x := range s {
		sum += x
	}
	return sum
}

// Over divides each measurement by the one that was taken with it, which
// cancels whatever slowed the machine down at that time.
func (s Sample) Over(other Sample) Sample {
	ratios := make(Sample, len(s))
	for i := range s {
		ratios[i] = s[i] / other[i]
	}
	return ratios
}
