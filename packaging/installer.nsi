; CueCheck's installer, for one user. installer.py gives it the ${NAMES} that are not defined here.
; Projects lie elsewhere, and neither it nor the uninstaller touches them.

!if /FileExists "${NSISDIR}\Stubs\zlib-amd64-unicode" ; Then Wine needs no 32-bit half to run it.
  Target amd64-unicode
!else
  Unicode true
!endif
SetCompressor zlib ; LZMA is smaller, but much slower both to build and to install.
RequestExecutionLevel user
ManifestDPIAware true
ManifestSupportedOS Win10
AllowSkipFiles off

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include WinVer.nsh
!include x64.nsh
!include Win\COM.nsh
!include Win\Propkey.nsh

!define PROGRAM "$INSTDIR\program"
!define EARLIER "$INSTDIR\program-earlier"
!define COMPLETE "${PROGRAM}\installation-complete"
!define START "-X utf8 -m audit_engine"
!define SHORTCUT "$SMPROGRAMS\CueCheck.lnk"
!define LISTING "Software\Microsoft\Windows\CurrentVersion\Uninstall\CueCheck"
!define CLASSES "Software\Classes"
!define PACK_TYPE "CueCheck.Project"

Name "CueCheck"
Caption "CueCheck ${VERSION} Setup"
BrandingText " "
OutFile "${OUT}"
InstallDir "$LOCALAPPDATA\Programs\CueCheck"
InstallDirRegKey HKCU "${LISTING}" InstallLocation
VIProductVersion "${VERSION}.0"
VIAddVersionKey ProductName "CueCheck"
VIAddVersionKey FileDescription "CueCheck Setup"
VIAddVersionKey FileVersion "${VERSION}"
VIAddVersionKey LegalCopyright ""

!define MUI_ICON "${ICON_SOURCE}"
!define MUI_UNICON "${ICON_SOURCE}"
!define MUI_WELCOMEFINISHPAGE_BITMAP "${SIDE_PICTURE}"
!define MUI_WELCOMEPAGE_TITLE "Install CueCheck ${VERSION}"
!define MUI_WELCOMEPAGE_TEXT "CueCheck finds out whether an image model has learned the disease or a shortcut. It is not a medical device.$\n$\nIt installs for you alone, and needs neither an administrator nor a network. No image leaves this computer.$\n$\nIf you already have CueCheck, your projects are kept."
!define MUI_FINISHPAGE_TITLE "CueCheck is installed"
!define MUI_FINISHPAGE_TEXT "You will find it in the Start menu. To see how it works, open it and choose Try the demo."
!define MUI_FINISHPAGE_RUN
!define MUI_FINISHPAGE_RUN_TEXT "Open CueCheck"
!define MUI_FINISHPAGE_RUN_FUNCTION Open
!define MUI_UNCONFIRMPAGE_TEXT_TOP "This removes the program. Your projects and results are kept, in $LOCALAPPDATA\CueCheck or wherever you saved them."
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Ends with a message and an exit code. docs/install.md lists the codes.
!macro Refuse CODE TEXT
  MessageBox MB_OK|MB_ICONSTOP "${TEXT}" /SD IDOK
  SetErrorLevel ${CODE}
  Quit
!macroend

; Windows refuses to open a running program for writing.
!macro RequireClosed
  ${Do}
    ClearErrors
    ${If} ${FileExists} "${PROGRAM}\${PYTHON_DLL}"
      FileOpen $0 "${PROGRAM}\${PYTHON_DLL}" a
      FileClose $0
    ${EndIf}
    ${IfNot} ${Errors}
      ${Break}
    ${EndIf}
    ${IfNot} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "CueCheck is open. Close it, and then choose Retry. Your work is saved as you go." /SD IDCANCEL IDRETRY`
      SetErrorLevel 3
      Quit
    ${EndIf}
  ${Loop}
!macroend

; Puts one folder in the place of another. A virus scanner may hold a file for some seconds.
!macro Replace OLD NEW
  ${For} $1 1 10
    RMDir /r "${OLD}"
    Rename "${NEW}" "${OLD}"
    ${IfNot} ${FileExists} "${NEW}"
      ${Break}
    ${EndIf}
    Sleep 1000
  ${Next}
!macroend

Var Replacing

Function .onInit
  ${IfNot} ${AtLeastBuild} 17763
  ${OrIfNot} ${RunningX64}
    !insertmacro Refuse 4 "CueCheck needs 64-bit Windows 10, version 1809 or later, or Windows 11."
  ${EndIf}
  StrLen $0 "$INSTDIR\-earlier"
  IntOp $0 $0 + ${LONGEST_PATH}
  ${If} $0 > 259
    !insertmacro Refuse 5 "The name of $INSTDIR is too long. Run the installer with /D= and a shorter one."
  ${EndIf}
  ; Only a folder that an installer of CueCheck made is ever replaced.
  ${IfNot} ${FileExists} "$INSTDIR\cuecheck.cmd"
    ${If} ${FileExists} "${PROGRAM}"
    ${OrIf} ${FileExists} "${EARLIER}"
      !insertmacro Refuse 5 "$INSTDIR holds another program. Run the installer with /D= and another folder."
    ${EndIf}
  ${EndIf}
  System::Call 'kernel32::CreateMutex(p 0, i 0, t "CueCheck Setup") ?e'
  Pop $0
  ${If} $0 = 183 ; ERROR_ALREADY_EXISTS
    !insertmacro Refuse 3 "CueCheck is already being installed."
  ${EndIf}
FunctionEnd

; Removes what was unpacked, and puts the earlier version back.
Function Undo
  ${If} $Replacing == yes
    SetOutPath "$INSTDIR"
    !insertmacro Replace "${PROGRAM}" "${EARLIER}"
    StrCpy $Replacing no
  ${EndIf}
FunctionEnd

Function .onInstFailed
  Call Undo
FunctionEnd

Function Open
  ExecShell open "${SHORTCUT}"
FunctionEnd

Section
  !insertmacro RequireClosed
  SetOutPath "$INSTDIR"
  File "${FILES}\cuecheck.cmd"
  ${If} ${FileExists} "${COMPLETE}"
    !insertmacro Replace "${EARLIER}" "${PROGRAM}"
  ${Else} ; After one that was cut off, the last whole version is already set aside.
    RMDir /r "${PROGRAM}"
  ${EndIf}
  ${If} ${FileExists} "${PROGRAM}"
    !insertmacro Refuse 3 "A program is using ${PROGRAM}. Close it, and run the installer again."
  ${EndIf}
  StrCpy $Replacing yes

  DetailPrint "Copying files. This takes a few minutes."
  SetDetailsPrint none
  SetOutPath "${PROGRAM}"
  File /r "${FILES}\program\*"
  SetOutPath "$INSTDIR"
  SetDetailsPrint both

  ; This also compiles what is imported, so that the first start is quick.
  DetailPrint "Checking that CueCheck starts."
  ClearErrors
  ExecWait '"${PROGRAM}\pythonw.exe" -X utf8 -c "import audit_engine.cli.main as start; start.prepare_process(); import audit_engine.worker.handlers, audit_engine.report.pdf, audit_engine.gui.app"' $0
  ${If} ${Errors}
  ${OrIf} $0 != 0
    Call Undo
    !insertmacro Refuse 6 "Windows did not let CueCheck start, so it was not installed. Ask your IT department to allow the programs in $INSTDIR."
  ${EndIf}
  StrCpy $Replacing no
  FileOpen $0 "${COMPLETE}" w
  FileClose $0
  SetDetailsPrint none
  RMDir /r "${EARLIER}"
  File "${FILES}\NOTICES.txt"
  File "${FILES}\sbom.cdx.json"
  WriteUninstaller "$INSTDIR\Uninstall.exe"
  SetDetailsPrint both

  SetOutPath "$PROFILE" ; Where the shortcut starts, and so where the first file chooser opens.
  CreateShortcut "${SHORTCUT}" "${PROGRAM}\pythonw.exe" "${START}" "${PROGRAM}\${ICON}" 0 "" "" "Has the model learned the disease, or a shortcut?"
  Call NameShortcut

  WriteRegStr HKCU "${CLASSES}\${PACK_SUFFIX}" "" "${PACK_TYPE}"
  WriteRegStr HKCU "${CLASSES}\${PACK_TYPE}" "" "CueCheck project"
  WriteRegStr HKCU "${CLASSES}\${PACK_TYPE}\DefaultIcon" "" "${PROGRAM}\${ICON}"
  WriteRegStr HKCU "${CLASSES}\${PACK_TYPE}\shell\open" FriendlyAppName "CueCheck"
  WriteRegStr HKCU "${CLASSES}\${PACK_TYPE}\shell\open\command" "" '"${PROGRAM}\pythonw.exe" ${START} window "%1"'
  ${RefreshShellIcons}

  WriteRegStr HKCU "${LISTING}" DisplayName "CueCheck"
  WriteRegStr HKCU "${LISTING}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${LISTING}" DisplayIcon "${PROGRAM}\${ICON}"
  WriteRegStr HKCU "${LISTING}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${LISTING}" UninstallString '"$INSTDIR\Uninstall.exe"'
  WriteRegStr HKCU "${LISTING}" QuietUninstallString '"$INSTDIR\Uninstall.exe" /S'
  WriteRegDWORD HKCU "${LISTING}" EstimatedSize ${KILOBYTES}
  WriteRegDWORD HKCU "${LISTING}" NoModify 1
  WriteRegDWORD HKCU "${LISTING}" NoRepair 1
SectionEnd

; Gives the shortcut the id that the window has, so that pinning the window pins CueCheck.
Function NameShortcut
  !insertmacro ComHlpr_CreateInProcInstance ${CLSID_ShellLink} ${IID_IPersistFile} r0 ""
  ${If} $0 P<> 0
    ${IPersistFile::Load} $0 '("${SHORTCUT}", 2)' ; STGM_READWRITE
    ${IUnknown::QueryInterface} $0 '("${IID_IPropertyStore}", .r1)'
    ${If} $1 P<> 0
      System::Call '*${SYSSTRUCT_PROPERTYKEY}(${PKEY_AppUserModel_ID}) p.r2'
      System::Call '*(&w64 "${APP_ID}") p.r3'
      System::Call '*${SYSSTRUCT_PROPVARIANT}(${VT_LPWSTR},, p r3) p.r4'
      ${IPropertyStore::SetValue} $1 '($2, $4)'
      ${IPropertyStore::Commit} $1 ""
      ${IPersistFile::Save} $0 '("${SHORTCUT}", 1)'
      ${IUnknown::Release} $1 ""
    ${EndIf}
    ${IUnknown::Release} $0 ""
  ${EndIf}
FunctionEnd

Section Uninstall
  ${IfNot} ${FileExists} "$INSTDIR\cuecheck.cmd"
    !insertmacro Refuse 5 "$INSTDIR holds no installation of CueCheck."
  ${EndIf}
  !insertmacro RequireClosed
  SetOutPath "$TEMP"
  SetDetailsPrint none
  RMDir /r "${PROGRAM}"
  RMDir /r "${EARLIER}"
  SetDetailsPrint both
  ${If} ${FileExists} "${PROGRAM}"
    !insertmacro Refuse 3 "A program is using ${PROGRAM}. Close it, and remove CueCheck again."
  ${EndIf}
  Delete "$INSTDIR\NOTICES.txt"
  Delete "$INSTDIR\sbom.cdx.json"
  Delete "$INSTDIR\cuecheck.cmd"
  Delete "$INSTDIR\Uninstall.exe"
  RMDir "$INSTDIR"
  Delete "${SHORTCUT}"
  ReadRegStr $0 HKCU "${CLASSES}\${PACK_SUFFIX}" ""
  ${If} $0 == "${PACK_TYPE}"
    DeleteRegKey HKCU "${CLASSES}\${PACK_SUFFIX}"
  ${EndIf}
  DeleteRegKey HKCU "${CLASSES}\${PACK_TYPE}"
  DeleteRegKey HKCU "${LISTING}"
  ${RefreshShellIcons}
SectionEnd
