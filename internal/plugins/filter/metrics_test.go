package filter

import (
	"math"
	"testing"
	"time"
)

func TestMetricRatesDecay(t *testing.T) {
	start := time.Unix(0, 0)
	m := metric{lastTick: start, count: 50}
	m.updateRates(start.Add(5 * time.Second))
	m.updateRates(start.Add(65 * time.Second))
	for i, minutes := range metricRateMinutes {
		if expected := 10 * math.Exp(-1/float64(minutes)); math.Abs(m.rates[i]-expected) > 1e-9 {
			t.Errorf("rate_%dm = %v after an idle minute, expected %v", minutes, m.rates[i], expected)
		}
	}
}
