// What became of the records: their statuses, the cells that were masked and the rows that could not be read.
const MEANINGS = {
  normal: "Judged, and found healthy",
  anomaly: "Judged, and flagged without a name",
  fault: "Judged, and flagged as a known fault",
  warming: "Not judged: the engine's own level was still being learnt",
  transient: "Not judged: outside steady running",
  off: "Not judged: stopped, or an event without readings",
  late: "Not judged: older than a record already assessed",
  duplicate: "Not judged: a repeat of an earlier record",
  invalid: "Not judged: no usable readings, an unknown regime, or other units or engine type than the model's",
};

function qualityPage({ quality, engines, records }) {
  const bar = (share) => svg("svg", { width: 140, height: 10 }, svg("rect", { class: "share", width: Math.max(1, 140 * share), height: 10 }));
  const statuses = Object.entries(MEANINGS)
    .map(([status, meaning]) => [status, quality.statuses[status], meaning])
    .filter(([, count]) => count)
    .map(([status, count, meaning]) => [status, whole(count), percent(count / records), bar(count / records), meaning]);
  const masked = quality.masked.map(({ sensor, cells, engines: affected, worst }) => [
    sensor,
    whole(cells),
    percent(cells / quality.checked),
    whole(affected),
    worst.map(([rank, count], i) => [i > 0 && ", ", engineLink(engines[rank - 1]), aside(`(${whole(count)})`)]),
  ]);
  const { count, rows } = quality.rejected;
  return [
    section("statuses", "Records by status", table(["Status", ">Records", ">Share", "", "Meaning"], statuses)),
    section(
      "masked",
      "Masked readings",
      note(
        masked.length
          ? "Missing, stuck, implausible or lone wild readings. They are left out of the trends; the other sensors were still judged."
          : "No reading was missing, stuck, implausible or wild.",
      ),
      masked.length > 0 && table(["Sensor", ">Readings", ">Share", ">Engines", "Most affected"], masked),
    ),
    section(
      "rejected",
      "Rejected rows",
      note(
        count ? `${counted(count, "row")} could not be read as a record.` : "Every row was read.",
        count > rows.length && ` The first ${whole(rows.length)} are listed.`,
      ),
      count > 0 && table(["Source", ">Line", "Reason"], rows),
    ),
  ];
}
