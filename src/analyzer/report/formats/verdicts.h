/* The result of `check`. */
#pragma once

#include "analysis/budget.h"
#include "report/report.h"

void verdicts_write_text(FILE *stream, const struct judgement *judgement,
                         struct report_style style);
void verdicts_write_json(FILE *stream, const struct judgement *judgement);
