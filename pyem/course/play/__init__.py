"""The playground, `pyem play`: EM in a browser, on points that the user can edit.

The web page is the player of `pyem.plot`, with controls added. Each time the user
paints a point or drags a Gaussian, the page sends its whole state to a local server,
which runs EM and sends back every step. docs/play.md is the manual. Read the modules in
this order:

- `menu` defines that state, and the ready scenes and data sets.
- `playground` answers each request, by running EM from a state.
- `server` is the HTTP server, which hands the page's requests to `playground`.
- `student` runs a student's own EM beside the right one.
- `learning` is the one scene that shows the perceptron and not EM.
"""
