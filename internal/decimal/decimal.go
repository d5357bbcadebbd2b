// Package decimal prints floating-point numbers in Java's notation, with the
// shortest digits that read back as the same number, and reads them back. It does no I/O.
package decimal

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// AppendFloat64 appends what Java's Double.toString gives.
func AppendFloat64(dst []byte, v float64) []byte {
	raw := math.Float64bits(v)
	fraction, shift := raw&(1<<52-1), 1075-int(raw>>52&0x7ff)
	if shift < 1 || shift > maxShift || fraction == 0 {
		return appendAny(dst, v, 64)
	}
	digits, last := shortest(fraction|1<<52, steps[shift])
	high, low := eightDigits(digits/1e8), eightDigits(digits%1e8)
	zeros := oneIf(digits < 1e15) // that lead
	return appendDigits(dst, raw>>63, high>>(8*zeros&63), after(zeros, high, low), after(zeros, low, last), 15-int(zeros)-scaleOf(shift))
}

// AppendFloat32 appends what Java's Float.toString gives.
func AppendFloat32(dst []byte, v float32) []byte {
	raw := math.Float32bits(v)
	fraction, shift := uint64(raw&(1<<23-1)), 150-int(raw>>23&0xff)
	if shift < 1 || shift > maxShift || fraction == 0 {
		return appendAny(dst, float64(v), 32)
	}
	digits, last := shortest(fraction|1<<23, steps[shift])
	high := eightDigits(digits)
	zeros := oneIf(digits < 1e7) + oneIf(digits < 1e6) // that lead
	return appendDigits(dst, uint64(raw>>31), high>>(8*zeros&63), after(zeros, high, last), 0, 7-int(zeros)-scaleOf(shift))
}

// after gives the eight digits that follow the one at a position of high.
func after(position, high, low uint64) uint64 {
	return high>>((8+8*position)&63) | low<<((56-8*position)&63)
}

// oneIf compiles to no branch. Measurements are too random for one to be predicted.
func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// maxShift keeps the steps within 64 bits.
const maxShift = 63

var powersOfTen = [20]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// scaleOf gives the exponent of the greatest power of ten below 2^shift.
func scaleOf(shift int) int { return shift * 78913 >> 18 }

// steps has 10^scale / 2^shift for each shift, as an exact fraction of 2^64.
var steps = func() (steps [maxShift + 1]uint64) {
	for shift := range steps {
		steps[shift] = powersOfTen[scaleOf(shift)] << (64 - shift)
	}
	return steps
}()

// shortest finds (digits + last/10) / 10^scale for the number mantissa / 2^shift, given its step, in exact integer arithmetic.
// Measurements and times nearly all fall in its range, where it is several times as fast as strconv.
//
// At that scale, the decimals that round to the number span one step, which is between a tenth and a whole.
// That span holds at most one whole number, which is then the shortest. Otherwise the nearest
// tenth is. No candidate lies on the edge of the span, as an edge has more decimals.
func shortest(mantissa, step uint64) (digits, last uint64) {
	digits, fraction := bits.Mul64(mantissa, step)
	last, rest := bits.Mul64(fraction, 10)
	end, carry := bits.Add64(fraction, step/2, 0)
	if rest|last&1 > 1<<63 { // half to even
		last++
	}
	if end < step {
		last = 0
	}
	return digits + carry, last
}

const zeroDigits = 0x3030303030303030

// triples has the three digits of each number, the first in the lowest byte.
var triples = func() (triples [1024]uint32) {
	for n := range uint32(1000) {
		triples[n] = n/100 | n/10%10<<8 | n%10<<16
	}
	return triples
}()

// eightDigits spreads n, below 10^8, over eight bytes with the first digit in the lowest.
func eightDigits(n uint64) uint64 {
	millions, thousands := uint32(n)/1e6, uint32(n)/1e3
	return uint64(triples[millions%1024])>>8 | uint64(triples[(thousands-millions*1e3)%1024])<<16 | uint64(triples[(uint32(n)-thousands*1e3)%1024])<<40
}

// appendDigits lays out a number with that sign bit, first digit, 16 more digits and power of ten.
// It stores whole words and cuts afterwards, which avoids a call or a branch for each piece.
func appendDigits(dst []byte, sign, first, high, low uint64, exponent int) []byte {
	count := 1 + (bits.Len64(high)+7)>>3
	if low != 0 {
		count = 9 + (bits.Len64(low)+7)>>3
	}
	dst = slices.Grow(dst, 32)
	room := (*[32]byte)(dst[len(dst) : len(dst)+32])
	room[0] = '-'
	at, out := len(dst)+int(sign), (*[31]byte)(room[sign&1:])
	put := func(at int, digits uint64) { binary.LittleEndian.PutUint64(out[at&15:], digits|zeroDigits) }
	if exponent < 0 && exponent >= -3 {
		binary.LittleEndian.PutUint32(out[:], '0'|'.'<<8|'0'<<16|'0'<<24)
		out[(1-exponent)&15] = '0' + byte(first)
		put(2-exponent, high)
		put(10-exponent, low)
		return dst[:at+1-exponent+count]
	}
	out[0] = '0' + byte(first)
	if exponent >= 0 && exponent < 7 {
		put(1, high)
		out[exponent+1] = '.'
		put(exponent+2, high>>(8*exponent&63))
		put(10, low)
		return dst[:at+max(count, exponent+2)+1]
	}
	out[1] = '.'
	put(2, high)
	put(10, low)
	dst = append(dst[:at+max(count, 2)+1], 'E')
	if uint(exponent) < 10 {
		return append(dst, '0'+byte(exponent))
	}
	return strconv.AppendInt(dst, int64(exponent), 10)
}

// appendAny handles every number, by way of strconv.
func appendAny(dst []byte, v float64, bitSize int) []byte {
	switch {
	case math.IsNaN(v):
		return append(dst, "NaN"...)
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case math.Abs(v) < 1e7 && v == math.Trunc(v):
		if math.Signbit(v) {
			dst = append(dst, '-')
		}
		return append(strconv.AppendInt(dst, int64(math.Abs(v)), 10), ".0"...)
	}
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], math.Abs(v), 'e', -1, bitSize)
	if text[1] != '.' {
		// Java prints at least two digits, and takes the nearest: 4.9E-324, not 5.0E-324.
		text = strconv.AppendFloat(buffer[:0], math.Abs(v), 'e', 1, bitSize)
	}
	e := bytes.IndexByte(text, 'e')
	exponent, _ := strconv.Atoi(string(text[e+1:]))
	rest := [16]byte([]byte("0000000000000000"))
	copy(rest[:], text[2:e])
	high, low := binary.LittleEndian.Uint64(rest[:])^zeroDigits, binary.LittleEndian.Uint64(rest[8:])^zeroDigits
	return appendDigits(dst, math.Float64bits(v)>>63, uint64(text[0]-'0'), high, low, exponent)
}
