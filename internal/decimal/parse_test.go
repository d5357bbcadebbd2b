package decimal_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/decimal"
)

func TestShortNumbersAreReadAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := strconv.FormatFloat(random.NormFloat64()*10, 'f', 1+random.IntN(12), 64) + []string{"", "E7", "E9"}[random.IntN(3)]
		want, _ := strconv.ParseFloat(text, 64)
		if got, ok := decimal.ParseFloat64([]byte(text)); !ok || got != want {
			t.Fatalf("%s gives %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", "-", "007", "+1", "1.", "1.x", ".5", "12E4", "1234567890123456", "1 ", "1.E9", "-123E4", "0.1234:678", "0.1/34567890123", "0.12345\xb178"} {
		if got, ok := decimal.ParseFloat64([]byte(text)); ok {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestAFloatIsReadOnlyFromItsShortestDigits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		near := float32(math.Ldexp(random.Float64()-0.5, random.IntN(50)-20))
		text := strconv.FormatFloat(float64(near), 'f', random.IntN(13), 64)
		written, _ := strconv.ParseFloat(text, 64)
		want, _ := strconv.ParseFloat(text, 32)
		shortest, _ := strconv.ParseFloat(string(decimal.AppendFloat32(nil, float32(want))), 64)
		if got, ok := decimal.ParseFloat32([]byte(text)); ok && (float64(got) != want || shortest != written) {
			t.Fatalf("%s gives %v", text, got)
		}
	}
	for text, want := range map[string]float32{"0.0": 0, "0.5": 0.5, "-9.81": -9.81, "0.33333334": 1.0 / 3, "0.021367205": 0.021367205} {
		if got, ok := decimal.ParseFloat32([]byte(text)); !ok || got != want {
			t.Errorf("%s gives %v, %v", text, got, ok)
		}
	}
}
