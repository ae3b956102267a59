package report

import (
	"encoding/base64"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"

	"github.com/go-analyze/charts"
)

// plot is a picture with a series for each scenario. It is SVG in a data URL, where a browser runs no script.
type plot struct {
	Title string
	Image template.URL
}

const plotAccounts = 12

// theme has a blue and an orange, which stay apart for readers who do not see red and green.
func theme() charts.ColorPalette {
	return charts.GetTheme(charts.ThemeLight).WithSeriesColors([]charts.Color{charts.ColorFromHex("#0072b2"), charts.ColorFromHex("#e69f00")})
}

// plotter draws a report's plots, and keeps the first error.
type plotter struct {
	*Report
	plots []plot
	err   error
}

func (r *Report) plots() ([]plot, error) {
	p, resource := plotter{Report: r}, resourceWords[r.Resource]

	step := r.Scenarios[0].Timeline.Step
	size, unit := (step * timelineSteps).unit()
	var times []string
	for i := range timelineSteps {
		times = append(times, fmt.Sprintf("%.1f", Seconds(i)*step/size))
	}
	since := fmt.Sprintf("Time since the first job (%s)", unit)
	p.lines(resource+" utilisation (%)", since, times, func(s *Scenario, i int) float64 { return 100 * float64(s.Timeline.Utilisation[i]) })
	p.lines("Waiting jobs", since, times, func(s *Scenario, i int) float64 { return s.Timeline.Waiting[i] })

	// The longest wait is left out, since it would flatten the rest.
	var percents []string
	var longest Seconds
	for i := range 100 {
		percents = append(percents, strconv.Itoa(i))
	}
	for _, s := range r.Scenarios {
		longest = max(longest, percentile(s.waits, 99))
	}
	size, unit = longest.unit()
	p.lines(fmt.Sprintf("Wait (%s)", unit), "Percentile of jobs", percents, func(s *Scenario, i int) float64 { return float64(percentile(s.waits, i) / size) })

	longest = 0
	for _, s := range r.Scenarios {
		for _, a := range s.Accounts[:min(len(s.Accounts), plotAccounts)] {
			longest = max(longest, a.Wait.Mean)
		}
	}
	size, unit = longest.unit()
	p.bars(fmt.Sprintf("Mean wait by account (%s)", unit), func(a Account) float64 { return float64(a.Wait.Mean / size) })
	p.bars(fmt.Sprintf("Share of %s time while jobs arrive (%%)", resource), func(a Account) float64 { return 100 * float64(a.Used) })
	if slices.ContainsFunc(r.Scenarios, func(s Scenario) bool { return s.Preemptions != Preemptions{} }) {
		p.bars("Preemptions by account", func(a Account) float64 { return float64(a.Preemptions) })
	}
	return p.plots, p.err
}

// series returns n values for each scenario, and the legend that names them.
func (p *plotter) series(n int, value func(s *Scenario, i int) float64) (data [][]float64, legend charts.LegendOption) {
	for at := range p.Scenarios {
		values := make([]float64, n)
		for i := range values {
			values[i] = math.Round(value(&p.Scenarios[at], i)*1000) / 1000 // Or a sum of parts may just pass 100%.
		}
		data, legend.SeriesNames = append(data, values), append(legend.SeriesNames, p.Scenarios[at].Name)
	}
	return data, legend
}

// valueAxis runs from zero in round steps, which the library's own choice does not.
func valueAxis(data [][]float64) charts.ValueAxisOption {
	const most = 5
	top := max(slices.Max(slices.Concat(data...)), 1)
	step := math.Pow10(int(math.Floor(math.Log10(top / most))))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor*most >= top {
			step *= factor
			break
		}
	}
	steps := math.Ceil(top / step)
	return charts.ValueAxisOption{
		Min: new(0.0), Max: new(steps * step), LabelCount: int(steps) + 1,
		ValueFormatter: func(value float64) string { return fmt.Sprintf("%.6g", value) },
	}
}

func (p *plotter) lines(title, across string, labels []string, value func(s *Scenario, i int) float64) {
	data, legend := p.series(len(labels), value)
	o := charts.NewLineChartOptionWithData(data)
	o.Theme, o.Legend, o.Symbol.Shape, o.LineStrokeWidth = theme(), legend, charts.SymbolNone, 1.5
	o.XAxis = charts.XAxisOption{Title: across, Labels: labels, LabelCount: 6, BoundaryGap: new(false)}
	o.YAxis = []charts.YAxisOption{valueAxis(data)}
	p.draw(title, func(painter *charts.Painter) error { return painter.LineChart(o) })
}

func (p *plotter) bars(title string, value func(a Account) float64) {
	names, _ := p.accountNames(plotAccounts)
	if len(names) == 0 {
		return
	}
	slices.Reverse(names) // The first is drawn at the bottom.
	data, legend := p.series(len(names), func(s *Scenario, i int) float64 {
		a, _ := s.account(names[i])
		return value(a)
	})
	o := charts.NewBarChartOptionWithData(data)
	o.Theme, o.Legend, o.Horizontal, o.BarMargin = theme(), legend, true, new(0.0)
	for _, name := range names {
		o.CategoryAxis.Labels = append(o.CategoryAxis.Labels, fmt.Sprintf("%.20s", name))
	}
	o.CategoryAxis.LabelCount = len(names)
	o.ValueAxis = []charts.ValueAxisOption{valueAxis(data)}
	p.draw(title, func(painter *charts.Painter) error { return painter.BarChart(o) })
}

func (p *plotter) draw(title string, chart func(*charts.Painter) error) {
	if p.err != nil {
		return
	}
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 720, Height: 420, Theme: theme()})
	if p.err = chart(painter); p.err != nil {
		return
	}
	var svg []byte
	svg, p.err = painter.Bytes()
	p.plots = append(p.plots, plot{title, template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg))})
}
