package filter

import (
	"math"
	"time"
)

const metricSampleSize = 1028

var metricRateMinutes = [...]int{1, 5, 15}

// metric is the state of a meter, or of a timer if valueCount is not 0.
type metric struct {
	count int64

	// rates are exponentially weighted moving averages, up to tickCount events at lastTick.
	rates     [len(metricRateMinutes)]float64
	tickCount int64
	lastTick  time.Time

	valueCount                                int64
	minimum, maximum, mean, squaredDeviations float64
	// sample is a ring buffer of the latest values.
	sample []float64
}

// addValue uses Welford's algorithm.
func (m *metric) addValue(value float64) {
	if m.valueCount == 0 {
		m.minimum, m.maximum = value, value
	}
	if len(m.sample) < metricSampleSize {
		m.sample = append(m.sample, value)
	} else {
		m.sample[m.valueCount%metricSampleSize] = value
	}
	m.count++
	m.valueCount++
	m.minimum, m.maximum = min(m.minimum, value), max(m.maximum, value)
	deviation := value - m.mean
	m.mean += deviation / float64(m.valueCount)
	m.squaredDeviations += deviation * (value - m.mean)
}

func (m *metric) updateRates(now time.Time) {
	elapsed := max(now.Sub(m.lastTick), time.Millisecond)
	rate := float64(m.count-m.tickCount) / elapsed.Seconds()
	for i, minutes := range metricRateMinutes {
		weight := 1.0
		if m.tickCount > 0 {
			weight -= math.Exp(-elapsed.Minutes() / float64(minutes))
		}
		m.rates[i] += weight * (rate - m.rates[i])
	}
	m.tickCount, m.lastTick = m.count, now
}

func (m *metric) computeStandardDeviation() float64 {
	return math.Sqrt(m.squaredDeviations / float64(max(m.valueCount-1, 1)))
}

// computePercentile interpolates at the rank percentile/100 * (len(sorted)+1).
func computePercentile(sorted []float64, percentile float64) float64 {
	rank := min(max(percentile/100*float64(len(sorted)+1), 1), float64(len(sorted)))
	lower, upper := sorted[int(rank)-1], sorted[min(int(rank), len(sorted)-1)]
	return lower + (rank-math.Floor(rank))*(upper-lower)
}
