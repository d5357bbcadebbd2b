package report

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/treetest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

var pictures = flag.String("pictures", "", "save screenshots of a made-up study in this folder; report.png is the one in docs")

// entry is one day of a participant's topic.
type entry struct {
	tree.Participant
	topic string
	day
}

func pageWith(t testing.TB, options Options, entries []entry) string {
	t.Helper()
	options.As = "html"
	r, err := New(options)
	must(t, err)
	counted := r.newTally()
	for _, e := range entries {
		*counted.person(e.Participant).series(e.topic).selected.on(e.date) = e.day
	}
	counted.settle()
	counted.addAbsent(counted.absent(), nil)
	var page strings.Builder
	must(t, writeHTML(&page, counted))
	return page.String()
}

func pageOf(t testing.TB, asOf string, entries []entry, listed ...string) string {
	t.Helper()
	return pageWith(t, Options{AsOf: asOf, Selection: tree.Selection{Users: listed}}, entries)
}

// dayWith counts its date from the start of 2024.
func dayWith(user, topic string, date, hours int, records int64) entry {
	start := time.Date(2024, 1, 1+date, 0, 0, 0, 0, time.UTC)
	first, last := momentAt(start), momentAt(start.Add(time.Duration(hours)*time.Hour-time.Second))
	return entry{tree.Participant{Project: "study", User: user}, topic, day{date: first.date(), records: records, hourBits: 1<<hours - 1, first: first, last: last}}
}

func daysWith(user, topic string, dates ...int) (entries []entry) {
	for _, date := range dates {
		entries = append(entries, dayWith(user, topic, date, 24, 1440))
	}
	return entries
}

// tenDays runs to 10 January. Ann's watch has stopped, Bob's phone has, Cy is well, and Dee never began.
func tenDays(t *testing.T) string {
	return pageOf(t, "2024-01-10", slices.Concat(
		daysWith("ann", "phone", 0, 1, 2, 3, 5, 6, 7, 8), daysWith("ann", "watch", 0, 1), daysWith("ann", "weekly", 0, 7),
		daysWith("bob", "phone", -3287, 2, 3, 20, 40000),
		daysWith("cy", "phone", 5, 6, 7), daysWith("cy", "watch", 5, 6, 7)), "dee")
}

func strip(row int) string { return fmt.Sprintf("tbody tr:nth-child(%d) .strip", row) }

// dayIn is the middle of a column.
func (p *tab) dayIn(row, column, columns int) spot {
	return p.spotIn(strip(row), (float64(column)+0.5)/float64(columns))
}

// looks tells from the screen what each day of a row is: a bar, a hatched gap, or blank.
func (p *tab) looks(row, columns int) (got string) {
	shot, err := png.Decode(bytes.NewReader(p.screenshot()))
	must(p.t, err)
	left, right := p.spotIn(strip(row), 0), p.spotIn(strip(row), 1)
	for column := range columns {
		red, _, blue, _ := shot.At(int(left.X+(right.X-left.X)*(float64(column)+0.25)/float64(columns)), int(left.Y)).RGBA()
		got += map[int]string{-1: "#", 0: " ", 1: "/"}[cmp.Compare(red, blue)]
	}
	return got
}

func (p *tab) looksLike(want ...string) {
	p.t.Helper()
	for i, row := range want {
		if got := p.looks(i+1, len(row)); got != row {
			p.t.Errorf("row %d looks like %q; want %q", i+1, got, row)
		}
	}
}

const (
	names   = "tbody .name"
	reasons = ".call .reason"
	silent  = "tbody td:nth-child(3)"
	// tipFits also holds that nothing is cut off within it.
	tipFits = `(tip => (box => box.left >= 0 && box.top >= 0 && box.right <= innerWidth && box.bottom <= innerHeight)(tip.getBoundingClientRect()) &&
		tip.scrollWidth <= tip.clientWidth && (tip.scrollHeight <= tip.clientHeight || getComputedStyle(tip).pointerEvents === "auto"))(one("#tip"))`
)

// opener opens a page on the screen of the test.
type opener func(page string) *tab

func TestThePage(t *testing.T) {
	b := startBrowser(t)
	onBoth := map[string]func(*testing.T, opener){
		"says whom to call":                    saysWhomToCall,
		"shows one participant's topics":       showsOneParticipant,
		"names the selection, and the periods": namesTheSelection,
		"shows each day that is pressed":       showsEachDayPressed,
		"fits the figures of many topics":      fitsManyTopics,
		"prints the latest days":               printsTheLatestDays,
		"finds by the ID alone":                findsByID,
		"tells similar IDs apart":              tellsIDsApart,
		"leaves room for days":                 leavesRoomForDays,
		"pages through a large study":          pagesThroughAStudy,
		"takes any number of silent days":      takesAnyLimit,
	}
	onDesktop := map[string]func(*testing.T, opener){
		"keeps controls and table in step":         keepsInStep,
		"gives every figure to the keyboard":       servesTheKeyboard,
		"shows a drop-out across a long break":     showsADropOut,
		"keeps text as text, and tells of damage":  keepsTextAsText,
		"has those who fell silent before a range": hasThoseBeforeTheRange,
	}
	runAll := func(prefix string, on screen, tests map[string]func(*testing.T, opener)) {
		for name, test := range tests {
			t.Run(prefix+name, func(t *testing.T) { test(t, func(page string) *tab { return b.open(t, page, on) }) })
		}
	}
	runAll("desktop ", desktop, onBoth)
	runAll("desktop ", desktop, onDesktop)
	runAll("phone ", phone, onBoth)
	for _, width := range []int{720, 1010, 1120} {
		runAll(fmt.Sprint(width, " px "), screen{width, 700, false}, map[string]func(*testing.T, opener){"leaves room for days": leavesRoomForDays})
	}
	t.Run("fits a small study on the screen", func(t *testing.T) { drawsTheMadeUpStudy(t, b) })
}

func saysWhomToCall(t *testing.T, open opener) {
	p := open(tenDays(t))
	p.shows("h1, #about", "3 of 4 participants to call|Stopped: phone (1), watch (1)")
	p.shows(names+","+reasons, "dee|no data yet|ann|watch, 8\u00a0days|bob|phone, 6\u00a0days|cy")
	p.shows("#axis .end", "2024-01-10")
	p.shows(".note", "no data at all")
	// Bob's day in 2015 and that in the future are set apart, and his 21 January is left out.
	p.shows(".warning", "Set apart, as from a wrong clock: 2,880 records of 1 participant, dated in the future or long before their other data.")
	p.await(`[...one("tbody tr:nth-child(3)").cells].slice(2, 7).map(cell => cell.textContent)`, "6,2024-01-04,2,6,2,880")
	p.looksLike("", "####/####/", "  ##//////", "     ###//")
	p.click("[data-sort=silent] button")
	p.shows(names, "dee|bob|cy|ann")
	p.click("[data-sort=silent] button")
	p.shows(names, "ann|cy|bob|dee")
	p.await(`performance.getEntriesByType("resource").length`, "0")
}

func showsOneParticipant(t *testing.T, open opener) {
	p := open(tenDays(t))
	p.click("tbody tr:nth-child(2) button")
	p.shows("h1, #about", "ann: 1 of 3 topics has stopped|watch")
	p.shows(names+", tbody .reason", "watch|stopped, was daily|phone|daily|weekly|every 7 days")
	p.looksLike("##////////", "####/####/", "#      #  ")
	p.press(p.dayIn(3, 3, 10))
	p.await(`texts("#tip").split("\n").slice(0, 2)`, "2024-01-04,weekly: none due")
	p.click("[data-sort=name] button")
	p.shows(names, "phone|watch|weekly")
	p.click("#everyone")
	p.shows(names, "dee|ann|bob|cy")
	p.await("document.activeElement.textContent", "ann")
}

func namesTheSelection(t *testing.T, open opener) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	must(t, err)
	options := Options{AsOf: "2024-01-10", Selection: tree.Selection{Projects: []string{"study"}, Topics: []string{"t"}, Users: []string{"done", "soon"}}}
	options.Periods = map[string]tree.Period{"done": {Zone: tokyo, To: "2024-01-04"}, "soon": {From: "2024-02-01"}}
	p := open(pageWith(t, options, daysWith("done", "t", 0, 1)))
	p.shows("h1", "0 of 2 participants to call")
	p.shows("#overview", "As of 2024-01-10 · project study · topic t · listed participants only · days in each participant's zone · 2,880 records")
	p.await(`texts("tbody .reason, .note").replace("||", "|")`, "finished 2024-01-03|starts on 2024-02-01")
	p.press(p.dayIn(1, 5, 10))
	p.await(`texts("#tip").split("\n")[1]`, "t: outside their period")
}

func showsEachDayPressed(t *testing.T, open opener) {
	p := open(tenDays(t))
	for _, row := range []int{4, 2, 3, 2, 2} {
		p.press(p.dayIn(row, 3+row, 10))
		p.await(`(lines => [lines[0], lines.at(-2)])(texts("#tip").split("\n"))`, fmt.Sprintf("2024-01-%02d,%s in study", 4+row, []string{"ann", "bob", "cy"}[row-2]))
		p.await(tipFits, "true")
	}
	p.click("h1")
	p.shows("#tip", "")
}

func fitsManyTopics(t *testing.T, open opener) {
	for _, topics := range []int{25, 80} {
		var entries []entry
		for i := range topics {
			entries = append(entries, daysWith("ann", fmt.Sprint("android_empatica_e4_blood_volume_pulse_", i), 0, 1)...)
		}
		p := open(pageOf(t, "2024-01-02", entries))
		p.press(p.dayIn(1, 1, 2))
		p.await(`texts("#tip").split("\n").length`, fmt.Sprint(topics+3))
		p.await(tipFits, "true")
		p.await(`(one("#tip").scrollTop = 1e4, new Promise(done => setTimeout(() => done(one("#tip").hidden), 100)))`, "false")
	}
}

func printsTheLatestDays(t *testing.T, open opener) {
	p := open(pageOf(t, "2024-12-31", everyDay(120, 366)))
	p.eval(`dispatchEvent(new Event("beforeprint"))`)
	p.call("Emulation.setEmulatedMedia", object{"media": "print"}, nil)
	p.await(`[".strip", "#axis .end"].map(part => one(part).getBoundingClientRect()).every(box => box.width > 50 && box.right <= innerWidth)`, "true")
	p.await(`[one("#scroller").scrollLeft, one("tbody").rows.length]`, "0,120")
}

func findsByID(t *testing.T, open opener) {
	entries := slices.Concat(daysWith("stu", "t", 0, 1), daysWith("ann", "t", 0, 1), daysWith("bob", "t", 9))
	entries[len(entries)-1].Project = "other"
	p := open(pageOf(t, "2024-01-10", entries))
	p.click("[name=find]")
	p.keys("S", "t", "u")
	p.shows("h1,"+names, "1 of 1 matching participant to call|stu")
	p.eval("history.back()")
	p.shows("h1", "2 of 3 participants to call")
	p.keys("Tab", "ArrowDown")
	p.shows("h1,"+names, "0 of 1 participant to call|bob")
}

func tellsIDsApart(t *testing.T, open opener) {
	var entries []entry
	for _, user := range []string{"a b", "a  b", "a b ", "a\u00a0b", "a\u200e b", "\u202ea b", "Zoë", "Zoe\u0308"} {
		entries = append(entries, daysWith(user, "t", 0)...)
	}
	open(pageOf(t, "2024-01-01", entries)).await(`texts("`+names+`").split("|").sort()`,
		"Zoe⟨U+0308⟩,Zoë,a␣b,a␣b␣,a␣␣b,a⟨U+00A0⟩b,a⟨U+200E⟩␣b,⟨U+202E⟩a␣b")
}

func leavesRoomForDays(t *testing.T, open opener) {
	const user = "0b7c5a52-6f0e-4b1d-9c55-7d1f3a9e2c41"
	entries := slices.Concat(daysWith(user, "connect_fitbit_intraday_heart_rate_variability", 0, 1, 2, 357), daysWith("z", "t", 90, 180, 270, 365))
	for i := range 4 {
		entries[i].Project = strings.Repeat("a-long-project-", 5)
	}
	p := open(pageOf(t, "2024-12-31", entries))
	p.await(`(id => id.getBoundingClientRect().left >= 0 && id.scrollWidth <= id.clientWidth && id.textContent)(one("tbody .name"))`, user)
	p.await(`one("#scroller").scrollLeft > 0 && document.documentElement.scrollWidth <= innerWidth`, "true")
	p.await(`Math.max(...[...one("tbody tr").cells].slice(0, -1).map(cell => cell.getBoundingClientRect().right)) < 0.7 * innerWidth`, "true")
	p.press(p.dayIn(1, 357, 366))
	p.await(`texts("#tip").split("\n")[0]`, "2024-12-23")
	p.await(tipFits, "true")
}

func takesAnyLimit(t *testing.T, open opener) {
	p := open(tenDays(t))
	p.click("[name=find]")
	p.keys("Tab", "Tab", "0")
	p.shows("h1", "4 of 4 participants have sent nothing for 0 days or more")
	p.keys("2")
	p.shows("h1, .call .name", "3 of 4 participants have sent nothing for 2 days or more|dee|bob|cy")
}

func keepsInStep(t *testing.T, open opener) {
	p := open(tenDays(t))
	p.keys("Tab", "Tab")
	p.hover(p.dayIn(2, 3, 10))
	p.shows("#tip", "2024-01-04\nphone: 1,440 records in 24 hours, 00:00 to 23:59\nwatch (stopped): gap, no data\nweekly: none due\nann in study\n"+
		"Last data 2024-01-09, 1 day silent, 8 days with data, 2 gap days")
	p.keys("ArrowDown")
	p.shows("#tip", "")
	p.hover(spot{})
	p.keys("ArrowDown")
	p.shows("h1", "2 of 4 participants to call")
	p.shows(silent, "|8|2|")
	p.shows(".note", "no data at all|never used this topic")

	p.click("[name=find]")
	p.keys("C", "x")
	p.shows("#empty", "No participant has “Cx” in their ID.")
	p.eval("history.back()")
	p.shows(names, "dee|ann|cy|bob")
	p.await(`[one("[name=find]").value, one("[name=topic]").value]`, ",watch")
	p.eval("history.back()")
	p.await(`one("[name=topic]").value`, "phone")
	p.shows(silent, "|6|1|2")

	// Back from another page, where a browser may fill in the form by itself.
	elsewhere := filepath.Join(t.TempDir(), "elsewhere.html")
	must(t, os.WriteFile(elsewhere, []byte("<script>onload = () => setTimeout(() => history.back())</script>"), 0o644))
	p.eval(`one("#overview").textContent = ""`)
	p.call("Page.navigate", object{"url": "file://" + elsewhere}, nil)
	p.settle()
	p.shows(silent, "|6|1|2")
	p.await(`one("[name=topic]").value`, "phone")
}

func servesTheKeyboard(t *testing.T, open opener) {
	p := open(tenDays(t))
	p.keys("Tab", "Tab", "Tab", "Tab", "Tab", "Enter")
	p.shows(names, "ann|bob|cy|dee")
	p.keys(slices.Repeat([]string{"Tab"}, 8)...)
	p.await(`one("#tip").textContent.split("\n").slice(0, 2)`, "2024-01-10,phone: gap, no data")
	p.keys("Home", "ArrowRight", "ArrowRight", "ArrowDown")
	const want = "2024-01-03\nphone (stopped): 1,440 records in 24 hours, 00:00 to 23:59\nbob in study\n" +
		"Last data 2024-01-04, 6 days silent, 2 days with data, 6 gap days, 2,880 records from a wrong clock"
	p.shows("#tip", want)
	p.await("document.activeElement.ariaValueText", strings.ReplaceAll(want, "\n", ". "))
	var accessible struct {
		Nodes []struct{ Role, Name struct{ Value string } }
	}
	p.call("Accessibility.getFullAXTree", object{}, &accessible)
	for _, node := range []string{"{{slider} {Days of bob}}", "{{rowheader} {bob}}", "{{columnheader} {Days silent}}", "{{combobox} {Topic}}"} {
		if !strings.Contains(fmt.Sprint(accessible), node) {
			t.Errorf("a screen reader does not get %s", node)
		}
	}
	p.keys("Escape")
	p.shows("#tip", "")
	p.eval(`one("tbody button").focus()`)
	p.keys("ArrowDown", "Enter")
	p.await("document.activeElement.textContent", "bob: 1 of 1 topic has stopped")
}

func showsADropOut(t *testing.T, open opener) {
	p := open(pageOf(t, "2024-07-21", slices.Concat(daysWith("gone", "t", 0, 1), daysWith("new", "t", 202))))
	p.looksLike("##"+strings.Repeat("/", 15), strings.Repeat(" ", 16)+"#")
	p.shows("tbody td:nth-child(6)", "201|0")
	p.hover(p.dayIn(1, 2, 17))
	p.await(`texts("#tip").split("\n")[0]`, "2024-01-03 to 2024-07-07, when nobody has data")
}

func keepsTextAsText(t *testing.T, open opener) {
	const user, topic = `</script><img/src=x/onerror=alert(1)><!--`, `<img>&amp;`
	from := treetest.New(t, route.Options{Format: "${topic}/${filename}"})
	from.Put(topic+"/20240301_0000.csv", "userId,time,<b>\n"+user+",1709251201.0,2\n", "__proto__/unknown-time.csv", "userId\n"+user+"\n", "t/20240301_0000.csv.gz", "no gzip")
	page, err := run(t, from, Options{As: "html", Stat: "<b>", AsOf: "2024-03-01"})
	if !errors.Is(err, tree.ErrDamaged) {
		t.Fatal(err)
	}
	p := open(page)
	p.hover(p.dayIn(1, 0, 1))
	p.shows("#tip", "2024-03-01\n"+topic+": 1 record in 1 hour, 00:00 to 00:00; <b>: min 2, mean 2, max 2, sum 2\n__proto__: not started\n"+
		user+" in unknown-project\nLast data 2024-03-01, 0 days silent, 1 day with data, 0 gap days, 1 record without a time")
	p.click("tbody button")
	p.shows("h1", user+": 0 of 2 topics have stopped")
	p.await(`document.querySelectorAll("img, b").length`, "0")
	p.await(`texts(".warning").includes("lost or damaged")`, "true")
}

func hasThoseBeforeTheRange(t *testing.T, open opener) {
	from := treetest.New(t, route.Options{}).Put("p/gone/t/20240101_0000.csv", "a\n1\n", "p/new/t/20240103_0000.csv", "a\n1\n", "p/next/t/20240109_0000.csv", "a\n1\n")
	page, err := run(t, from, Options{As: "html", Selection: tree.Selection{From: "2024-01-02", To: "2024-01-05"}})
	must(t, err)
	p := open(page)
	p.shows(names+","+silent, "gone|3|new|1")
	p.shows("tbody td:nth-child(6)", "3|1")
	p.hover(p.dayIn(2, 0, 3))
	p.await(`texts("#tip").split("\n")[1]`, "t: not started")
}

// everyDay has one gap, which is that of u0420 on day 300.
func everyDay(participants, length int) (days []entry) {
	for user := range participants {
		name := fmt.Sprintf("u%04d", user)
		for date := user / 100; date < length; date++ {
			if user != 420 || date != 300 {
				days = append(days, dayWith(name, "light", date, 24, 1440))
			}
		}
	}
	return days
}

func pagesThroughAStudy(t *testing.T, open opener) {
	p := open(pageOf(t, "2024-12-31", everyDay(500, 366)))
	p.shows("#overview", "As of 2024-12-31 · 1 topic · days in UTC · 262,078,560 records")
	p.click("#next")
	p.shows("#range, tbody tr:first-child .name", "u0100|101–200 of 500")
	p.keys("Enter", "Enter", "Enter", "Enter")
	p.await(`[document.activeElement.id, texts("#range")]`, "next,401–500 of 500")
	p.eval(`one("[data-sort=gapDays] button").click()`)
	p.shows("#range, tbody tr:first-child .name", "u0420|1–100 of 500")
	p.await(`one("tbody td:nth-child(6)").textContent`, "1")
}

// BenchmarkPage has 5,000 participants with data on every day of three years.
func BenchmarkPage(b *testing.B) {
	page, chromium := pageOf(b, "2026-12-30", everyDay(5000, 1095)), startBrowser(b)
	for b.Loop() {
		p := chromium.open(b, page, desktop)
		open := p.cpuSeconds()
		p.click("[data-sort=gapDays] button")
		p.shows("tbody tr:first-child .name", "u0420")
		b.ReportMetric(open, "cpu-s/open")
		b.ReportMetric(p.cpuSeconds()-open, "cpu-s/sort")
	}
	b.ReportMetric(float64(len(page))/1e6, "MB")
}

// madeUpStudy has late starters, holidays, flat batteries, drop-outs, one outage and one wrong clock.
func madeUpStudy(participants, length int) (days []entry) {
	random := rand.New(rand.NewPCG(3, 4))
	for user := range participants {
		var watch []entry
		name, end, pause, wear := fmt.Sprintf("participant-%03d", user+1), length/2+random.IntN(3*length), 0, 14+random.IntN(11)
		for date := user * length / 3 / participants; date < min(end, length); date++ {
			pause--
			if random.IntN(70) == 0 {
				pause = 1 + random.IntN(9)
			}
			hours := max(1, min(24, wear+int(random.NormFloat64()*4)))
			if pause <= 0 && date/3 != length/5 {
				days = append(days, dayWith(name, "android_phone_acceleration", date, hours, int64(hours*18000-random.IntN(9000))))
			}
			if date%7 == user%7 && (user != 14 || date < length-35) {
				days = append(days, dayWith(name, "questionnaire_phq8", date, 1, 1))
			}
			hours = max(1, min(24, wear-6+int(random.NormFloat64()*6)))
			if pause <= 0 && user != 6 && random.IntN(25) > 0 && (user != 9 || date < length-20) {
				watch = append(watch, dayWith(name, "connect_fitbit_intraday_heart_rate", date, hours, int64(hours*700-random.IntN(600))))
			}
		}
		if user == 11 {
			days = append(days, dayWith(name, "android_phone_acceleration", -3287, 1, 212))
		}
		days = append(days, watch...)
	}
	return days
}

// drawsTheMadeUpStudy also saves the pictures, on request.
func drawsTheMadeUpStudy(t *testing.T, b *browser) {
	page := pageOf(t, "2024-03-31", madeUpStudy(21, 91), "participant-022")
	save := func(name string, p *tab) {
		p.eval("0")
		must(t, os.WriteFile(filepath.Join(*pictures, name), p.screenshot(), 0o644))
	}
	p := b.open(t, page, desktop)
	p.await(`document.documentElement.scrollHeight <= innerHeight && one("#scroller").scrollWidth <= one("#scroller").clientWidth`, "true")
	if *pictures == "" {
		return
	}
	save("report.png", p)
	p.click("tbody tr:nth-child(6) button")
	p.hover(p.dayIn(1, 60, 91))
	save("participant.png", p)
	p = b.open(t, page, phone)
	p.press(p.dayIn(3, 86, 91))
	save("phone.png", p)
	var printed struct{ Data []byte }
	p.call("Page.printToPDF", object{"preferCSSPageSize": true}, &printed)
	must(t, os.WriteFile(filepath.Join(*pictures, "printed.pdf"), printed.Data, 0o644))
}
