package decimal

import (
	"flag"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

var everyFloat = flag.Bool("every-float", false, "check all positive float32 values, which takes minutes")

func TestNumbersAreSpelledAsInJava(t *testing.T) {
	doubles := map[string]float64{
		"0.0": 0, "1.0": 1, "-1.5": -1.5, "0.001": 0.001, "9.765625E-4": 0.0009765625, "1.0E-4": 1e-4,
		"9999999.0": 9999999, "1.0E7": 1e7, "1.58021982003E9": 1580219820.03, "0.3333333333333333": 1.0 / 3,
		"2.0E23": 2e23, "4.9E-324": math.SmallestNonzeroFloat64, "1.7976931348623157E308": math.MaxFloat64,
		"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1), "100.0": 100, "0.5": 0.5,
		"0.30000000000000004": 0.30000000000000004, "9.007199254740992E15": 1 << 53, "1234567.125": 1234567.125,
	}
	for want, v := range doubles {
		got := string(AppendFloat64(nil, v))
		if got != want {
			t.Errorf("double: got %s, want %s", got, want)
		}
	}
	floats := map[string]float32{
		"0.1": 0.1, "0.33333334": 1.0 / 3, "1.4E-45": math.SmallestNonzeroFloat32, "3.4028235E38": math.MaxFloat32,
		"1.0E7": 1e7, "1.6777216E7": 1 << 24, "-0.0": float32(math.Copysign(0, -1)), "-9.81": -9.81, "3.0E-5": 3e-5,
	}
	for want, v := range floats {
		got := string(AppendFloat32(nil, v))
		if got != want {
			t.Errorf("float: got %s, want %s", got, want)
		}
	}
}

func TestExactArithmeticAgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got, want []byte
	check := func(v float64, bitSize int) {
		got = AppendFloat64(got[:0], v)
		if bitSize == 32 {
			got = AppendFloat32(got[:0], float32(v))
		}
		want = appendAny(want[:0], v, bitSize)
		if string(got) != string(want) {
			t.Fatalf("%x (%d bits): got %s, want %s", v, bitSize, got, want)
		}
		back, _ := strconv.ParseFloat(string(got), bitSize)
		if back != v {
			t.Fatalf("%x (%d bits): %s reads back as %x", v, bitSize, got, back)
		}
	}
	for range 100_000 {
		spread := math.Ldexp(random.Float64()-0.5, random.IntN(110)-50)
		round := float64(random.Int64N(1<<random.IntN(53))) / math.Pow10(random.IntN(12))
		fewBits := math.Ldexp(float64(random.Int64N(1<<random.IntN(53))), -random.IntN(40))
		for _, v := range []float64{spread, round, fewBits, math.Nextafter(round, 0)} {
			check(v, 64)
			check(float64(float32(v)), 32)
		}
	}
	for raw := uint32(0); *everyFloat && raw < 0x7f800000; raw++ {
		check(float64(math.Float32frombits(raw)), 32)
	}
}

func BenchmarkAppend(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	var floats [4096]float32
	for i := range floats {
		floats[i] = random.Float32() - 0.5
	}
	var text []byte
	b.Run("measurement", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			text = AppendFloat32(text[:len(text)%4096], floats[i%len(floats)])
		}
	})
	b.Run("time", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			text = AppendFloat64(text[:len(text)%4096], float64(1709251200000+i*217)/1000)
		}
	})
}
