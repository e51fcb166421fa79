from dcrawl.audit.chart import chart_of
from dcrawl.store.state.runs import Sample


def test_the_lines_span_the_plot_after_a_slow_start():
    chart = chart_of([Sample(9, done=0, blocked=0, pending=4), Sample(10, done=3, blocked=1, pending=0)])
    assert chart.lines["done"] == "0.00,100.00 90.00,100.00 100.00,25.00"
    assert chart.lines["pending"] == "0.00,0.00 90.00,0.00 100.00,100.00"
