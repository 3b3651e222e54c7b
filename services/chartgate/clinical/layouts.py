"""What each type's row shows: the one table to edit when a row should say more or less.

A cell lists parts, separated by `; `. A part lists alternatives, separated by ` | `, and the first
that has something to show is used. An alternative is an element's path, alone or in braces among words:

    onset {onsetAge}        the element, shown as its datatype is, with the words around it
    {intent!=order}         the element, unless it reads `order`
    inactive{active=false}  the words alone, if the element reads `false` (`=*`: if it is there)
    entries: {entry#}       how many there are

A choice's base name (`value`) stands for all its types. `name` and `time` have one part each.
"""

from typing import NamedTuple


class Layout(NamedTuple):
    """`status` adds to the marks in COMMON_STATUS."""

    name: str
    time: str = ""
    value: str = ""
    status: str = ""


# Each applies to the types that have its element.
COMMON_STATUS = (
    "DO NOT PERFORM{doNotPerform=true}",
    "status",
    "clinicalStatus",
    "verificationStatus",
    "lifecycleStatus",
    "document {docStatus}",
    "intent {intent!=order}",
    "inactive{active=false}",
    "implicit rules {implicitRules}",
)

_REASON = "for {reasonCode}"
_WHY_STATUS = "reason: {statusReason}"
_URGENCY = "{priority!=routine}"
_CLAIMED = "item.productOrService | type"
_RESULT = "value | no value: {dataAbsentReason}"

LAYOUTS = {
    "Account": Layout("name | type", "servicePeriod", "description"),
    "AdverseEvent": Layout(
        "event | category",
        "date | detected | recordedDate",
        "seriousness; severity; outcome {outcome}; suspect {suspectEntity.instance}",
        "actuality",
    ),
    "AllergyIntolerance": Layout(
        "code | reaction.substance",
        "onset | recordedDate",
        "{type!=allergy}; category; criticality {criticality}; reaction {reaction}; "
        "onset age {onsetAge} | onset age {onsetRange} | onset {onsetString}; last {lastOccurrence}",
    ),
    "Basic": Layout("code", "created"),
    "BodyStructure": Layout("morphology | location", "", "locationQualifier; location; description"),
    "CarePlan": Layout(
        "title | category.text | category | description", "period | created", "activity | description"
    ),
    "CareTeam": Layout("name | category | reasonCode", "period", "participant"),
    "ChargeItem": Layout("code", "occurrence | enteredDate", "quantity {quantity}; priceOverride"),
    "Claim": Layout(_CLAIMED, "billablePeriod | created", "total {total}; type", "{use!=claim}"),
    "ClaimResponse": Layout(
        "type", "created", "outcome; total; payment {payment.amount}; disposition", "{use!=claim}"
    ),
    "ClinicalImpression": Layout(
        "code | description",
        "effective | date",
        "finding.itemCodeableConcept; prognosis {prognosisCodeableConcept}; summary",
        _WHY_STATUS,
    ),
    "Communication": Layout(
        "topic | category | reasonCode | medium", "sent | received", "payload.content", _WHY_STATUS
    ),
    "CommunicationRequest": Layout(
        "category | reasonCode | medium", "occurrence | authoredOn", "payload.content", _WHY_STATUS
    ),
    "Composition": Layout("title | type", "date", "sections: {section.title}"),
    "Condition": Layout(
        "code",
        "onset | recordedDate",
        "severity; bodySite; stage {stage.summary}; "
        "onset age {onsetAge} | onset age {onsetRange} | onset {onsetString}; "
        "abated at age {abatementAge} | abated at age {abatementRange} | abated {abatement}",
    ),
    "Consent": Layout(
        "category | scope",
        "dateTime",
        "policyRule; provision.type; provision.action; provision.period; "
        "exceptions: {provision.provision.type} | has exceptions{provision.provision=*}",
        "scope {scope}",
    ),
    "Contract": Layout("title | name | type", "applies | issued", "subType; legalState"),
    "Coverage": Layout("type | payor", "period", "payor; class.name; relationship {relationship}"),
    "CoverageEligibilityRequest": Layout(
        "item.productOrService | item.category | purpose", "serviced | created", "insurer"
    ),
    "CoverageEligibilityResponse": Layout(
        "purpose", "serviced | created", "outcome; in force: {insurance.inforce}; error.code; disposition"
    ),
    "DetectedIssue": Layout("code", "identified", "severity {severity}; mitigation.action; detail"),
    "Device": Layout(
        "deviceName.name | type",
        "",
        "manufacturer; model {modelNumber}; expires {expirationDate}",
        _WHY_STATUS,
    ),
    "DeviceRequest": Layout("code", "occurrence | authoredOn", f"{_URGENCY}; parameter; {_REASON}"),
    "DeviceUseStatement": Layout("device", "timing | recordedOn", f"bodySite; {_REASON}"),
    "DiagnosticReport": Layout(
        "code",
        "effective | issued",
        "conclusionCode; conclusion; results: {result#}; presentedForm",
    ),
    "DocumentManifest": Layout("type | description", "created", "documents: {content#}; description"),
    "DocumentReference": Layout(
        "type | category | description",
        "date | context.period | content.attachment.creation",
        "content.attachment; description",
    ),
    "Encounter": Layout(
        "type | serviceType | class",
        "period",
        f"class; {_REASON}; discharge: {{hospitalization.dischargeDisposition}}",
    ),
    "EpisodeOfCare": Layout("type", "period", "diagnosis.condition"),
    "ExplanationOfBenefit": Layout(
        _CLAIMED,
        "billablePeriod | created",
        "total; payment {payment.amount}; type; {outcome!=complete}; disposition",
        "{use!=claim}",
    ),
    "FamilyMemberHistory": Layout(
        "relationship",
        "date",
        "condition | no history: {dataAbsentReason}",
        "deceased{deceasedBoolean=true} | deceased at age {deceasedAge} | deceased at age {deceasedRange} | "
        "deceased {deceasedDate} | deceased {deceasedString}",
    ),
    "Flag": Layout("code", "period", "category"),
    "Goal": Layout(
        "description", "startDate | statusDate", "achievementStatus; target {target}; outcomeCode"
    ),
    "GuidanceResponse": Layout("module", "occurrenceDateTime", f"result; {_REASON}"),
    "ImagingStudy": Layout(
        "procedureCode | description | series.description | modality | series.modality",
        "started | series.started",
        "modality | series.modality; series.bodySite; {numberOfSeries} series; images: {numberOfInstances}",
    ),
    "Immunization": Layout(
        "vaccineCode",
        "occurrence | recorded",
        "doseQuantity; route; dose {protocolApplied.doseNumber}; date: {occurrenceString}; "
        "second-hand report{primarySource=false}; reaction recorded{reaction=*}",
        f"subpotent{{isSubpotent=true}}; {_WHY_STATUS}",
    ),
    "ImmunizationEvaluation": Layout(
        "targetDisease", "date", "doseStatus; doseStatusReason; dose {doseNumber}; of {seriesDoses}"
    ),
    "ImmunizationRecommendation": Layout(
        "recommendation.vaccineCode | recommendation.targetDisease", "date", "recommendation"
    ),
    "Invoice": Layout("type | lineItem.chargeItem", "date", "gross {totalGross}; net {totalNet}"),
    "List": Layout(
        "title | code",
        "date",
        "entries: {entry#} | empty: {emptyReason}; some deleted{entry.deleted=true}",
        "mode {mode}",
    ),
    "MeasureReport": Layout(
        "measure", "period | date", "score {group.measureScore}; group.population", "improvementNotation"
    ),
    "Media": Layout(
        "modality | type | content.title | reasonCode | content.contentType",
        "created | issued",
        "view; bodySite; content",
    ),
    "MedicationAdministration": Layout("medication", "effective", f"dosage; {_REASON}", _WHY_STATUS),
    "MedicationDispense": Layout(
        "medication",
        "whenHandedOver | whenPrepared",
        "quantity {quantity}; supply {daysSupply}; dosageInstruction",
        _WHY_STATUS,
    ),
    "MedicationRequest": Layout(
        "medication",
        "authoredOn | dispenseRequest.validityPeriod",
        f"dosageInstruction; {_REASON}",
        _WHY_STATUS,
    ),
    "MedicationStatement": Layout(
        "medication", "effective | dateAsserted", f"dosage; {_REASON}", _WHY_STATUS
    ),
    "MolecularSequence": Layout(
        "referenceSeq.referenceSeqId | referenceSeq.chromosome | type", "", "variant | observedSeq"
    ),
    "NutritionOrder": Layout(
        "oralDiet.type | supplement.type | enteralFormula.baseFormulaType",
        "dateTime",
        "exclude {excludeFoodModifier}; prefer {foodPreferenceModifier}; oralDiet.texture.modifier; "
        "oralDiet.fluidConsistencyType; oralDiet.nutrient; supplement.productName; "
        "oralDiet.instruction | supplement.instruction | enteralFormula.administrationInstruction",
    ),
    "Observation": Layout(
        "code",
        "effective | issued",
        f"{_RESULT} | members: {{hasMember#}} | note; "
        "flag {interpretation}; ref {referenceRange}; component",
    ),
    "Patient": Layout(
        "name",
        "",
        "gender; born {birthDate}",
        "active{active=true}; deceased{deceasedBoolean=true} | deceased {deceasedDateTime}; "
        "linked: {link.type} | linked{link=*}",
    ),
    "Procedure": Layout(
        "code",
        "performed",
        "at age {performedAge} | at age {performedRange} | date: {performedString}; bodySite; "
        f"outcome {{outcome}}; complication {{complication}}; {_REASON}",
        _WHY_STATUS,
    ),
    "QuestionnaireResponse": Layout("questionnaire | item.text", "authored", "item"),
    "RelatedPerson": Layout("name | relationship", "period", "relationship"),
    "RequestGroup": Layout(
        "code | action.title | action.description",
        "authoredOn",
        "action.description | action.action.description | action.title",
    ),
    "RiskAssessment": Layout("code | method | prediction.outcome", "occurrence", "prediction; mitigation"),
    "ServiceRequest": Layout(
        "code | category",
        "occurrence | authoredOn",
        f"{_URGENCY}; quantity; occurrenceTiming; as needed{{asNeededBoolean=true}} | "
        f"as needed for {{asNeededCodeableConcept}}; bodySite; orderDetail; {_REASON}",
    ),
    "Specimen": Layout(
        "type",
        "collection.collected | receivedTime",
        "collection.quantity; collection.bodySite; collection.method; condition",
    ),
    "SupplyDelivery": Layout("suppliedItem.item | type", "occurrence", "quantity {suppliedItem.quantity}"),
    "Task": Layout(
        "code | description | focus",
        "executionPeriod | authoredOn | lastModified",
        f"{_URGENCY}; businessStatus; due {{restriction.period.end}}; description",
        _WHY_STATUS,
    ),
    "VisionPrescription": Layout("lensSpecification.product", "dateWritten | created", "lensSpecification"),
    "Location": Layout("name | type", "", "type; physicalType"),
    "Medication": Layout("code", "", "form; strength {ingredient.strength}"),
    "Organization": Layout("name | alias", "", "type"),
    "Practitioner": Layout("name", "", "qualification.code"),
    "PractitionerRole": Layout("code | specialty", "period", "specialty; practitioner; at {organization}"),
}

# Nested elements, whose parts are joined by spaces. What negates an item comes first, so no cut drops it.
BACKBONES = {
    "AllergyIntolerance.reaction": "manifestation | description; ({severity})",
    "CarePlan.activity": "detail | reference | outcomeCodeableConcept",
    "CarePlan.activity.detail": "DO NOT PERFORM{doNotPerform=true}; [{status}]; code | product | description",
    "CareTeam.participant": "member.display; ({role})",
    "ClaimResponse.total": "category; amount",
    "DeviceRequest.parameter": "code; value",
    "ExplanationOfBenefit.total": "category; amount",
    "FamilyMemberHistory.condition": "code; at age {onsetAge} | at age {onsetRange} | onset {onset}; "
    "({outcome}); (contributed to death){contributedToDeath=true}",
    "Goal.target": "measure; detail; due {due}",
    "ImmunizationRecommendation.recommendation": "[{forecastStatus}]; vaccineCode | targetDisease; "
    "not {contraindicatedVaccineCode}; dose {doseNumber}; ({dateCriterion})",
    "ImmunizationRecommendation.recommendation.dateCriterion": "code; value",
    "MeasureReport.group.population": "{code}:; count",
    "MedicationAdministration.dosage": "dose | text; at {rate}; route; ({method})",
    "MolecularSequence.variant": "at {start}; from {referenceAllele}; to {observedAllele}",
    "NutritionOrder.oralDiet.nutrient": "modifier; amount",
    "Observation.component": f"{{code}}:; {_RESULT}; (flag {{interpretation}}); (ref {{referenceRange}})",
    "QuestionnaireResponse.item.answer": "value",
    "RiskAssessment.prediction": "outcome; qualitativeRisk; probability {probability}; "
    "relative risk {relativeRisk}; at age {whenRange} | in {whenPeriod}",
    "VisionPrescription.lensSpecification": "eye; sphere {sphere}; cylinder {cylinder}; axis {axis}; "
    "add {add}; power {power}",
}
