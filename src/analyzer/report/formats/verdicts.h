/* The result of `check`. */
#pragma once

#include "analyzer/analysis/queries/budget.h"
#include "analyzer/report/common/report.h"

void verdicts_write_text(FILE *stream, const struct judgement *judgement,
                         struct report_style style);
void verdicts_write_json(FILE *stream, const struct judgement *judgement);
