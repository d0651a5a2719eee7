"""Works the report as a reader does."""

from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.support.browser import wait_for


class Listing:
    """One table of the page, or of the open row."""

    def __init__(self, element):
        self.element = element

    @classmethod
    def of(cls, browser, table):
        return cls(browser.find_element(By.CSS_SELECTOR, f"[data-table='{table}']"))

    @classmethod
    def linked(cls, browser, title):
        path = f"//dialog//h3[starts-with(., '{title}')]/following-sibling::div[1]"
        return cls(browser.find_element(By.XPATH, path))

    def cells(self, heading):
        script = """
            const [listing, heading] = arguments;
            const column = [...listing.querySelectorAll("th")].findIndex((th) => th.textContent === heading);
            const rows = [...listing.querySelectorAll("tbody tr:has(a)")];
            return rows.map((row) => row.cells[column].textContent);"""
        return self.element.parent.execute_script(script, self.element, heading)

    def numbers(self, heading):
        return [float(cell.replace(",", "")) for cell in self.cells(heading)]

    def sort(self, heading):
        self.element.find_element(By.XPATH, f".//th[.='{heading}']").click()

    def control(self, label):
        return self.element.find_element(By.CSS_SELECTOR, f"[aria-label='{label}']")

    def choose(self, label, text):
        Select(self.control(label)).select_by_visible_text(text)

    def type(self, label, text):
        self.control(label).clear()
        self.control(label).send_keys(text)

    @property
    def count(self):
        return self.element.find_element(By.CLASS_NAME, "dt-info").text

    def open(self, index=0):
        """Returns the dialog."""
        browser = self.element.parent
        browser.execute_script("delete document.querySelector('dialog [data-ready]')?.dataset.ready")
        self.element.find_elements(By.CSS_SELECTOR, "tbody a")[index].click()
        wait_for(browser, "dialog [data-ready]")
        return browser.find_element(By.TAG_NAME, "dialog")


def press(scope, text):
    scope.find_element(By.XPATH, f".//button[.='{text}']").click()


def in_figure(browser, image, script):
    """Runs a script on a figure as the browser lays it out, which it knows as `svg`."""
    wrapped = f"""
        const bytes = Uint8Array.from(atob(arguments[0].src.split(",")[1]), (it) => it.charCodeAt(0));
        const parsed = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
        const svg = document.body.appendChild(parsed.documentElement);
        try {{ {script} }} finally {{ svg.remove(); }}"""
    return browser.execute_script(wrapped, image)


def plots(scope):
    """What each plot in it was given to draw, by its title."""
    script = """
        return Object.fromEntries([...arguments[0].querySelectorAll(".plot")].map((plot) => [
            plot.closest("figure, [data-track], dialog .track").querySelector("h3").textContent,
            echarts.getInstanceByDom(plot).getOption().series.map(({ name, data, markArea }) =>
                ({ name, data, band: markArea?.data })),
        ]));"""
    return scope.parent.execute_script(script, scope)
