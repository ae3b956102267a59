package report

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed page.html
var pageText string

// WriteHTML writes the report as one page that needs no other file and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Parse(pageText)
	if err != nil {
		return err
	}
	plots, err := r.plots()
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		wording
		Plots []plot
	}{r.wording(), plots})
}
