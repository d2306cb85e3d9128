/* The result of `check`. */
#pragma once

#include "analyzer/report/common/report.h"
#include "analyzer/report/formats/joint_verdict.h"

void verdicts_write_text(FILE *stream, const struct judgement *judgement,
                         struct report_style style);
void verdicts_write_json(FILE *stream, const struct judgement *judgement);

/* Both need at least one process that was judged. */
void verdicts_write_joint_text(FILE *stream, const struct joint_verdict *joint,
                               struct report_style style);
void verdicts_write_joint_json(FILE *stream, const struct joint_verdict *joint);
